"""Builds the subjects of the recorder's tests, and reads what was recorded."""

import collections
import functools
import json
import subprocess
import tempfile
from pathlib import Path

from harness import ROOT, tool

SUBJECTS = ROOT / "tests" / "subjects"
REPORT = "report1.sonde"
EVERY_CALL = "--osrt-threshold=0"
UNFINISHED, FAILED, CONTENDED = (1 << bit for bit in (3, 5, 6))
Span = collections.namedtuple("Span", "name pid tid start end flags args")
built = tempfile.TemporaryDirectory(prefix="sonde-subjects-")


@functools.cache
def build(source, *flags):
    """Compiles a subject once per set of flags."""
    program = Path(tempfile.mkdtemp(dir=built.name)) / Path(source).stem
    subprocess.run([tool("g++" if str(source).endswith(".cc") else "gcc"), "-O1", "-pthread",
                    "-D_GNU_SOURCE", "-I", ROOT / "src", SUBJECTS / source, "-o", program, *flags],
                   check=True, capture_output=True)
    return program


def case(name):
    return build("record_cases.c"), name


def counts(sonde, report=REPORT):
    return collections.Counter({row["Name"]: row["Num Calls"]
                                for row in sonde.stats("osrt_sum", report)})


def info(sonde, report=REPORT):
    return sonde.json("info", report)


def assert_whole(sonde, report=REPORT):
    about = info(sonde, report)
    assert (about["lost"], about["complete"]) == (0, True), about["warnings"]


def exported(sonde):
    return json.loads(sonde("export", "-t", "json", "-o", "-", REPORT).stdout)["traceEvents"]


def spans(sonde, name=None):
    """In order of start, with times in microseconds."""
    found = [Span(event["name"], event["pid"], event["tid"], event["ts"],
                  event["ts"] + event["dur"], event["sonde"][5], event.get("args", {}))
             for event in exported(sonde) if event["ph"] == "X" and name in (None, event["name"])]
    return sorted(found, key=lambda span: span.start)
