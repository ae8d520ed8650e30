"""NVTX, through NVIDIA's own headers, and sonde/markers.h."""

import subprocess
from decimal import Decimal

import pytest

from harness import ROOT, tool
from recording import Recording

SUBJECTS = ROOT / "tests/subjects"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-I", ROOT / "include"]


def build(folder, compiler, *arguments, source=None):
    subprocess.run([tool(compiler), *arguments, "-o", folder / "program"], input=source, text=True,
                   check=True)
    return folder / "program"


@pytest.fixture(scope="module")
def nvtx_headers(conda_rig):
    return next(conda_rig("cuda-nvtx-dev").glob("targets/*/include"))


@pytest.fixture
def nvtx(sonde, nvtx_headers):
    program = build(sonde.folder, "gcc", "-I", nvtx_headers, SUBJECTS / "nvtx_cases.c")
    return Recording(sonde, "-t", "nvtx", program)


def test_nvtx_marks(nvtx):
    marks = {event.name: event for event in nvtx.events if not event.is_span}
    assert {name: event.args["payload"] for name, event in marks.items()
            if "payload" in event.args} == {
        "UNSIGNED_INT64": 2**64 - 1, "INT64": -5000000000, "DOUBLE": Decimal("0.1"),
        "UNSIGNED_INT32": 4000000000, "INT32": -7, "FLOAT": Decimal("1.5")}
    assert [(event.args.get("domain"), event.args["category"])
            for event in nvtx.named("category")] == [
        (None, "one"), ("library", "uno"), (None, "two"), ("library", "dos"),
        (None, "3"), ("library", "3")]
    assert marks["category"].args["color"] == "0xff00ff00"
    assert marks["mark a"].track["name"] == "the main thread"
    assert marks["wide é 名 😀"].track["name"] == "helper é"
    assert "" in marks


def test_nvtx_ranges(sonde, nvtx):
    assert nvtx.run.stdout == "0 1 2 0 2 1 0 0 1\n"
    assert list(nvtx.info["problems"]) == ["unmatched_pop"]
    assert {(row["Range"], row["Style"]) for row in sonde.stats("nvtx_sum", nvtx.path)} == {
        (":push a", "PushPop"), (":push w", "PushPop"), (":push ex", "PushPop"),
        ("library:registered a", "PushPop"), (":never popped", "PushPop"),
        (":start a", "StartEnd"), (":start w", "StartEnd"), (":start ex", "StartEnd"),
        ("library:registered w", "StartEnd")}

    ranges = {event.name: event for event in nvtx.events if event.is_span}
    by_end = sorted(ranges, key=lambda name: ranges[name].end)
    assert by_end[:6] == ["push ex", "push w", "push a", "registered a", "start a", "start w"]
    assert ranges["start a"].track["name"] == "the main thread"
    assert [name for name in ranges if "unfinished" in ranges[name].flags] == ["never popped"]


def test_nvtx_for_cpp(sonde, nvtx_headers):
    source = """
        #include <nvtx3/nvtx3.hpp>
        struct engine { static constexpr char const *name{"engine"}; };
        void assemble() { NVTX3_FUNC_RANGE_IN(engine); }
        int main() { nvtx3::scoped_range all{"all", nvtx3::payload{3}}; assemble(); assemble(); }"""
    program = build(sonde.folder, "g++", "-I", nvtx_headers, "-xc++", "-", source=source)
    rows = sonde.stats("nvtx_sum", Recording(sonde, program).path)
    assert {row["Range"]: row["Instances"] for row in rows} == {":all": 1, "engine:assemble": 2}


@pytest.mark.parametrize("compiler, options", [("gcc", ["-std=gnu99", "-no-pie"]),
                                               ("g++", ["-std=c++11", "-xc++"])])
def test_own_markers(sonde, compiler, options):
    program = build(sonde.folder, compiler, *STRICT, *options, SUBJECTS / "marker_cases.c")
    assert subprocess.run([program], capture_output=True, text=True).stdout == "alone\n"
    recording = Recording(sonde, "-t", "nvtx", program)
    assert recording.run.stdout == "profiled\n"
    assert recording.info["warnings"] == []

    whole, = recording.named("whole")
    assert whole.flags == {"async"} and whole.track["name"] == "solver"
    steps = recording.named("step")
    assert [(step.action, step.args["step"]) for step in steps] == [
        ("step", 10), ("step", 11), ("step", 12)]
    for index, (step, mark) in enumerate(zip(steps, recording.named("inside"), strict=True)):
        part, = recording.named(f"part {index}")
        assert step.start <= part.start <= mark.start <= part.end <= step.end <= whole.end
    assert len(recording.named("scope")) == (compiler == "g++")
    forked, = recording.named("around fork")
    child, = recording.named("in child")
    assert not forked.flags and forked.track == whole.track != child.track


def test_markers_that_are_not_asked_for(sonde):
    program = build(sonde.folder, "gcc", *STRICT, SUBJECTS / "marker_cases.c")
    recording = Recording(sonde, "-t", "osrt", program)
    assert recording.run.stdout == "alone\n" and not recording.of_kind("range")
    program = build(sonde.folder, "gcc", *STRICT, "-DSONDE_NO_MARKERS", SUBJECTS / "marker_cases.c")
    assert not Recording(sonde, program).of_kind("range")


def test_pushes_that_are_never_popped_are_bounded(sonde):
    source = """
        #include <sonde/markers.h>
        int main(void) {
            sonde_range_push("outer");
            for (int i = 0; i < 65545; i++) sonde_range_push("inner");
            for (int i = 0; i < 65546; i++) sonde_range_pop();
            return 0;
        }"""
    sonde("profile", "-o", "deep.sonde", build(sonde.folder, "gcc", *STRICT, "-xc", "-",
                                               source=source))
    assert sonde.json("info", "deep.sonde")["lost"] == 10
    assert {row["Range"]: row["Instances"] for row in sonde.stats("nvtx_sum", "deep.sonde")} == {
        ":outer": 1, ":inner": 65535}
