"""Runs gdb with the goroutine commands on tests/programs/inspected.cpp. Arguments: the script, and the program."""

import re
import subprocess
import sys
import tempfile
import unittest

SCRIPT, PROGRAM = sys.argv[1:3]
QUESTIONS = ("info goroutines", "goroutine all", "goroutine 2 frame", "goroutine 99999", "backtrace")


def ask_gdb(arguments, before=(), after=()):
    """Returns the answer to each question."""
    commands = [f"source {SCRIPT}", *before]
    for question in QUESTIONS:
        commands += ["echo @@", question]
    commands += ["echo @@", *after]
    output = subprocess.run(
        ["gdb", "-batch", "-nx", "-iex", "set debuginfod enabled off", *(f"-ex={each}" for each in commands), *arguments],
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=150, check=False).stdout
    return dict(zip((*QUESTIONS, "after"), output.split("@@")[1:]))


class Commands(unittest.TestCase):
    def check(self, answers):
        listing = answers["info goroutines"]
        self.assertRegex(listing, r"goroutine 1 \[running\] plain thread \d+")
        self.assertRegex(listing, r'goroutine 2 \[chan receive\] "bystander", created at .*inspected.cpp:\d+ in goroutine 1')
        self.assertRegex(listing, r'\[chan send\] "locked" on thread \d+')
        stacks = re.split(r"^(?=goroutine \d)", answers["goroutine all"], flags=re.M)
        for name, function in (("bystander", "wait_in_vain"), ("locked", "wait_while_locked"), ("spinner", "spin")):
            stack = next(each for each in stacks if f'"{name}"' in each)
            self.assertRegex(stack, rf"\b{function} ?\(\).*inspected.cpp:\d+")
            self.assertNotIn("stop_for_debugger", stack)
            self.assertIn("run_goroutines_on_stack", stack.splitlines()[-1])
        self.assertIn("gort::detail::", answers["goroutine 2 frame"])
        self.assertIn("There is no goroutine '99999'", answers["goroutine 99999"])
        self.assertIn("stop_for_debugger", answers["backtrace"])

    def test_goroutines_are_shown_live_and_from_a_core_and_the_program_is_unharmed(self):
        with tempfile.TemporaryDirectory() as folder:
            core = f"{folder}/core"
            # gcore leaves out what lies near a guard region.
            live = ask_gdb([PROGRAM], ["set environment GODEBUG guardregions=0", "run debugger"], [f"gcore {core}", "continue"])
            self.check(live)
            self.assertIn("exited normally", live["after"])
            self.check(ask_gdb([PROGRAM, core]))


unittest.main(argv=sys.argv[:1])
