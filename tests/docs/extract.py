"""Turns the ```cpp blocks of Markdown pages into source files, and prints their paths as a CMake list.

Usage: extract.py OUTPUT_DIRECTORY PAGE...

A block with main() becomes a program of its own, exactly as written. The other blocks are fragments, which share one
file. docs/contributing.md describes the comments that may stand before a block.
"""

import re
import sys
import textwrap
from pathlib import Path

BLOCK = re.compile(
    r"(?P<comments>(?:^ *<!--(?:(?!-->).)*-->\s*\n)*)^ *```(?:cpp|c\+\+) *\n(?P<code>.*?)^ *```", re.M | re.S)
INCLUDE = re.compile(r"^#include.*$", re.M)
MAIN = re.compile(r"^int main\(", re.M)

STANDARD_HEADERS = ("algorithm array atomic chrono csignal cstdio fstream iostream map memory mutex optional ranges "
                    "shared_mutex span string thread vector").split()
OPTIONAL_HEADERS = ("co", "testing", "tls", "http")
PRELUDE = """
using namespace std::chrono_literals;
template <class T>
T& given();
"""


def wrap_fragment(name, comments, code, origin):
    """Returns the fragment in a namespace of its own, after whatever its comments give it."""
    givens = "\n".join(re.findall(r"<!--\s*given:(.*?)-->", comments, re.S))
    body = INCLUDE.sub("", f"{givens}\n{origin}\n{code}")
    if not re.search(r"<!--\s*file scope\s*-->", comments):
        body = f"void fragment() {{\n{body}}}\n"
    return f"namespace {name} {{\n{body}}}\n"


def sources_of(pages):
    """Returns the text of each source file by its name."""
    sources, fragments, includes = {}, [], []
    for page in pages:
        text = page.read_text(encoding="utf-8")
        for number, block in enumerate(BLOCK.finditer(text), 1):
            name = re.sub(r"\W", "_", f"{page.stem.lower()}_{number}")
            comments, code = block["comments"], textwrap.dedent(block["code"])
            line = text.count("\n", 0, block.start("code")) + 1
            origin = f'#line {line} "{page}"'
            if MAIN.search(code):
                suffix = "_not_run" if re.search(r"<!--\s*not run\s*-->", comments) else ""
                sources[name + suffix] = f"{origin}\n{code}"
                continue
            fragments.append(wrap_fragment(name, comments, code, origin))
            includes += INCLUDE.findall(comments + code)
            includes += [f"#include <gort/{part}.hpp>" for part in OPTIONAL_HEADERS if f"gort::{part}::" in block[0]]
    if fragments:
        includes += [f"#include <{header}>" for header in ["gort/gort.hpp", *STANDARD_HEADERS]]
        sources["fragments"] = "\n".join([*dict.fromkeys(includes), PRELUDE, *fragments])
    return sources


def main(directory, *pages):
    paths = []
    for name, text in sources_of(map(Path, pages)).items():
        path = Path(directory) / f"{name}.cpp"
        # An unchanged file keeps its time, so editing prose compiles nothing.
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")
        paths.append(str(path))
    print(";".join(paths), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
