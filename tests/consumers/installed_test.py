"""Uses an install of the build in GORT_BUILD, so no library has to be compiled again."""

import os
import unittest

import consumer


class Installed(consumer.Consumer):
    def setUp(self):
        super().setUp()
        self.prefix = self.install_and_move(os.environ["GORT_BUILD"])

    def test_find_package(self):
        self.check_find_package(self.prefix)

    def test_pkg_config(self):
        self.check_pkg_config(self.prefix)

    def test_plugins(self):
        for archive in self.prefix.rglob("libgort.a"):
            # The linker prefers a shared library that lies beside the archive.
            self.command(*consumer.CXX, "-shared", "-o", self.folder / "libgort.so", "-Wl,--whole-archive", archive,
                         "-Wl,--no-whole-archive", *self.pkg_config(self.prefix, "--libs", "gort"))
            (self.folder / "libgort.so").rename(archive.with_suffix(".so"))
        self.check_plugins(self.prefix)


if __name__ == "__main__":
    unittest.main()
