#!/usr/bin/env bash
# Unpacks Debian's packages for any CPU, and what they depend on, into a folder. It needs no root, and keeps apt's
# state in a temporary folder, so the machine's own architectures and packages stay as they are.
#
# Usage: make_sysroot.sh FOLDER DEBIAN_ARCHITECTURE SUITE PACKAGE...
set -euo pipefail

sysroot=$1 architecture=$2 suite=$3
request=${*:2}
[[ -f $sysroot/contents && $(<"$sysroot/contents") == "$request" ]] && exit

mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
if [[ -z $mirror ]]; then
    echo "apt knows no Debian mirror to take $architecture libraries from; run apt-get update" >&2
    exit 1
fi

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
chmod 755 "$state"
mkdir -p "$state"/{lists,archives}/partial
touch "$state/status"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$state/sources.list"
apt=(apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture"
    -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state" -o Debug::NoLocking=true
    -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=/dev/null)
echo "Fetching $architecture libraries of Debian $suite"
"${apt[@]}" update --error-on=any
"${apt[@]}" install --download-only --no-install-recommends "${@:4}"

rm -rf "$sysroot"
mkdir -p "$sysroot/usr/lib"
ln -s usr/lib "$sysroot/lib"
for package in "$state"/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar --extract --keep-directory-symlink --directory "$sysroot"
done
# An absolute link would lead out of the folder.
find "$sysroot" -type l -lname '/*' | while read -r link; do
    ln --symbolic --force --no-dereference --relative "$sysroot$(readlink "$link")" "$link"
done
echo "$request" >"$sysroot/contents"
