"""Fails if docs/reference.md lacks a public name in the section that names its header. Usage: check_reference.py ROOT

A name is public if it is outside `detail` and `private`, or is inherited from there by a class that is.
"""

import re
import sys
from pathlib import Path

NOISE = re.compile(r'//[^\n]*|^#[^\n]*|"(?:\\.|[^"\n])*"|\[\[.*?\]\]|\boperator\b[^;{]*?\(', re.M)
NESTED = re.compile(r"<[^<>]*>|\([^()]*\)")
SCOPE = re.compile(r"\b(namespace|enum class|class|struct)\s+([\w:]+)(.*)", re.S)


def declared_name(statement):
    """Returns the name that a declaration introduces, or None."""
    statement = re.sub(r"\b(decltype|alignas) *@|\brequires *(@|[\w:]+)", " ", statement)
    if re.search(r"\b(friend|extern)\b|~|\busing [^=]*$", statement):
        return None
    words = re.findall(r"[\w:]+", re.split(r"[@=]", statement)[0])
    return words[-1] if len(words) > 1 and words[-1].isidentifier() and words[-1] != "operator" else None


def declarations(text):
    """Yields the enclosing scopes, the name and the bases of each declaration that is neither private nor local."""
    text = NOISE.sub(lambda noise: "operator(" if noise[0].startswith("operator") else " ", text)
    scopes = []  # For each open brace: its name, its kind, and whether what follows in it is visible.
    for statement, end in re.findall(r"([^;{}]*)([;{}])", re.sub(r"= \{\}", "", text)):
        if scopes and scopes[-1][1] and (labels := re.findall(r"\b(public|protected|private):", statement)):
            scopes[-1][2] = labels[-1] == "public"
            statement = statement.rpartition(labels[-1] + ":")[2]
        while NESTED.search(statement):
            statement = NESTED.sub(lambda inner: "@" if inner[0][0] == "(" else " ", statement)
        scope = SCOPE.search(statement) if end == "{" else None
        if all(is_visible for _, _, is_visible in scopes):
            path = [part for name, _, _ in scopes for part in name.split("::")]
            if scope and scope[1] != "namespace":
                *outer, name = scope[2].split("::")
                yield path + outer, name, re.findall(r"public (?:\w+::)*(\w+)", scope[3])
            elif scopes and scopes[-1][1] == "enum class":
                yield from ((path, name, []) for name in re.findall(r"\b[a-z]\w*", statement))
            elif not scope and not SCOPE.search(statement) and (name := declared_name(statement)):
                yield path, name, []
        if end == "{":
            scopes.append([scope[2], scope[1], scope[1] != "class"] if scope else ["", None, False])
        elif end == "}":
            scopes.pop()


def public_names(text):
    found = [entry for entry in declarations(text) if entry[0][:1] == ["gort"]]
    bases = {base for path, _, inherited in found if "detail" not in path for base in inherited}
    return {name for path, name, _ in found if "detail" not in path or (path[-1] in bases and name != path[-1])}


def main(root):
    sections = (root / "docs/reference.md").read_text(encoding="utf-8").split("\n## ")
    faults, count = [], 0
    for header in sorted((root / "include").glob("gort/**/*.hpp")):
        spelling = header.relative_to(root / "include").as_posix()
        names = public_names(header.read_text(encoding="utf-8"))
        is_internal = header.parent.name == "detail"  # What it declares comes in through a public header.
        text = "".join(section for section in sections if is_internal or f"<{spelling}>" in section)
        listed = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]*)`", text))))
        faults += [f"{spelling}: `{name}` is not in its section of the reference" for name in sorted(names - listed)]
        count += len(names)
    print(*faults, f"{count} public names, {len(faults)} missing", sep="\n")
    return 1 if faults or count == 0 else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
