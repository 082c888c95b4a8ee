"""Checks that a trace is strict JSON in UTF-8, that no slices overlap, and that every arrow joins two slices.

Prints a line for each distinct track, slice, arrow and mark, with how often it occurs.
"""

import bisect
import collections
import decimal
import json
import sys


def main(path):
    with open(path, encoding="utf-8") as file:
        trace = json.load(file, parse_float=decimal.Decimal)
    phases = collections.defaultdict(list)
    for event in trace["traceEvents"]:
        phases[event["ph"]].append(event)
    assert set(phases) <= set("MXisf"), set(phases)

    def track(event):
        return event["pid"], event["tid"]

    names = {track(each): each["args"]["name"] for each in phases["M"] if each["name"] == "thread_name"}
    slices = collections.defaultdict(list)
    for each in sorted(phases["X"], key=lambda event: event["ts"]):
        earlier = slices[track(each)]
        assert track(each) in names and each["ts"] >= 0 and each["dur"] > 0, each
        assert not earlier or earlier[-1]["ts"] + earlier[-1]["dur"] < each["ts"], (earlier[-1], each)
        earlier.append(each)

    def slice_around(event):
        row = slices[track(event)]
        found = row[bisect.bisect(row, event["ts"], key=lambda each: each["ts"]) - 1]
        assert found["ts"] < event["ts"] < found["ts"] + found["dur"], (event, found)
        return ascii(found["name"])

    facts = collections.Counter(f"track {name.split()[0] if ' ' in name else name}" for name in names.values())
    facts.update(f"{each['cat']} {each['name']!a} until {each['args']['until']}" for each in phases["X"] if "args" in each)
    facts.update(f"mark {each['name']}" for each in phases["i"])
    ends = {each["id"]: each for each in phases["f"]}
    assert len(ends) == len(phases["f"]) == len(phases["s"])
    for start in phases["s"]:
        end = ends.pop(start["id"])
        assert start["ts"] < end["ts"] and start["name"] == end["name"], (start, end)
        facts[f"{start['name']} {slice_around(start)} -> {slice_around(end)}"] += 1
    facts.update(trace["otherData"])
    for fact, count in sorted(facts.items()):
        print(f"{fact}: {count}")


main(sys.argv[1])
