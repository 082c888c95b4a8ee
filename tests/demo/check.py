"""Compares the demo with wc, on real headers and on awkward files. The arguments are the command that runs it."""

import os
import random
import re
import resource
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

DEMO = sys.argv[1:]


def run_demo(*arguments, **options):
    command = [*DEMO, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=120, **options)


def wc_totals(root):
    """Files, lines, words and bytes."""
    names = subprocess.check_output(["find", "-H", root, "-type", "f", "-readable", "-print0"])
    environment = os.environ | {"LC_ALL": "C", "POSIXLY_CORRECT": "1"}
    rows = subprocess.check_output(["wc", "--files0-from=-"], input=names, env=environment)
    return [names.count(0), *map(int, rows.splitlines()[-1].split()[:3])]


def wc_counts_unprintable_words():
    return int(subprocess.check_output(["wc", "-w"], input=b"\1", env=os.environ | {"LC_ALL": "C"})) == 1


def demo_totals(result):
    totals = [int(each) for each in re.search(r"(\d+) files, (\d+) lines, (\d+) words, (\d+) bytes", result.stdout).groups()]
    more = re.search(r"(\d+) more words", result.stdout)
    if more and wc_counts_unprintable_words():
        totals[2] += int(more[1])
    return totals


class Demo(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def assert_agrees(self, root):
        result = run_demo(root, 1)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(demo_totals(result), wc_totals(root))

    @unittest.skipIf(len(DEMO) > 1, "an emulator shows it those of the other CPU")
    def test_agrees_on_the_standard_headers(self):
        self.assert_agrees("/usr/include/c++")

    def test_agrees_on_awkward_files(self):
        contents = {
            "empty": b"",
            "crlf": b"one two\r\nthree\r\n\r\n",
            "no end of line": b"one\ttwo\vthree\ffour",
            "utf-8": "\ufeffnaïve — 日本語 ©\n".encode(),
            "utf-16": "one two\r\n".encode("utf-16"),
            "a/b/.binary": random.Random(1).randbytes(300_000),
            "a/one long word": b"x" * 200_000,
        }
        for name, content in contents.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(content)
        (self.root / "loop").symlink_to(self.root)
        (self.root / "link").symlink_to("crlf")
        (self.root / "dangling").symlink_to("nothing")
        os.mkfifo(self.root / "fifo")
        for root in (self.root, self.root / "loop", self.root / "crlf"):
            self.assert_agrees(root)

    def test_names_what_it_cannot_read_and_counts_the_rest(self):
        (self.root / "open").write_text("one two\n")
        (self.root / "secret").touch(mode=0)
        (self.root / "vault").mkdir(mode=0)
        # Root reads everything, unless it runs without these capabilities.
        unprivileged = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
        if subprocess.run([*unprivileged, "test", "!", "-r", self.root / "secret"], check=False).returncode != 0:
            self.skipTest("no file is unreadable to this user")
        result = subprocess.run([*unprivileged, *DEMO, self.root, "1"], capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 1)
        self.assertEqual(demo_totals(result), [1, 1, 2, 8])
        self.assertIn('secret": Permission denied', result.stderr)
        self.assertIn('vault": Permission denied', result.stderr)

    def test_refuses_bad_arguments(self):
        result = run_demo(self.root / "absent")
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertIn('absent": No such file or directory', result.stderr)
        for count in ("0", "-5", "1e6", "many", "9" * 30):
            self.assertEqual(run_demo(self.root, count).returncode, 2)

    def test_wakes_all_that_it_parks(self):
        result = run_demo(self.root, 5001)
        self.assertIn("5001 parked", result.stdout)
        self.assertIn("5001 woken", result.stdout)

    @unittest.skipIf(len(DEMO) > 1, "an emulator needs the addresses itself")
    def test_parks_fewer_where_room_is_short(self):
        def limit_addresses():
            resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

        result = run_demo(self.root, preexec_fn=limit_addresses, env=os.environ | {"GOMAXPROCS": "2"})
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn("as many as memory has room for", result.stdout)


unittest.main(argv=sys.argv[:1])
