"""pipe_util, overlap_holes and pal."""

import csv
import json

import pytest

from made_traces import US, Trace, columns

MODES = ["PAL(ALL) (%)", "PAL(MTE/MME) (%)", "PAL(MTE/VME) (%)", "PAL(VME/MME) (%)"]


@pytest.fixture
def engines(tmp_path):
    """A stand-in for stc-prof's dump: one kernel of 200 us on two cores, then another.

    npc_0   MTE 0-60 and 80-100, MME 20-90, VME 50-120
            all: 50-60, 80-90 = 20        MTE/MME: 20-60, 80-90 = 50
            MTE/VME: 50-60, 80-100 = 30   VME/MME: 50-90 = 40        any: 0-120
    npc_1   one after the other, so nothing overlaps; the scalar unit does not count
    """
    lanes = {1: "tid_11778(kernel)", 2: "npc_0", 3: "npc_1"}
    spans = [(1, "hello", 0, 200), (1, "next", 300, 100),
             (2, "MTE", 0, 60), (2, "MTE", 80, 20), (2, "MME", 20, 70), (2, "VME", 50, 70),
             (3, "MTE", 0, 50), (3, "MME", 50, 50), (3, "VME", 100, 50), (3, "MCU", 0, 200),
             (2, "MTE", 300, 100), (2, "VME", 310, 10), (2, "VME", 315, 20)]
    events = [{"ph": "M", "name": "thread_name", "pid": 1, "tid": tid, "args": {"name": name}}
              for tid, name in lanes.items()]
    events += [{"ph": "X", "name": name, "pid": 1, "tid": tid, "ts": start, "dur": duration}
               for tid, name, start, duration in spans]
    (tmp_path / "dump.json").write_text(json.dumps({"traceEvents": events}))
    return tmp_path / "dump.json"


def test_pal_over_the_kernel(sonde, engines):
    rows = sonde.json("analyze", "-r", "pal", engines)
    assert sorted(columns(rows, "Kernel", "Core", "Kernel Time (ns)", "Active (ns)", *MODES)) == [
        ("hello", 0, 200 * US, 120 * US, 10, 25, 15, 20),
        ("hello", 1, 200 * US, 150 * US, 0, 0, 0, 0),
        ("next", 0, 100 * US, 100 * US, 0, 0, 25, 0)]
    assert "over the kernel's duration" in " ".join(
        sonde("analyze", "-r", "pal", engines).stdout.split())


def test_pal_over_active_time(sonde, engines):
    rows = sonde.json("analyze", "-r", "pal:over=active", engines)
    assert min(columns(rows, "Kernel", "Core", "MTE (ns)", "MME (ns)", "VME (ns)", *MODES)) == (
        "hello", 0, 80 * US, 70 * US, 70 * US, 16.7, 41.7, 25, 33.3)


def test_holes_by_hand(sonde, tmp_path):
    trace = Trace()
    trace.kernel("first", 0, 20)
    trace.kernel("second", 50, 10)
    trace.kernel("third", 130, 10)
    trace.collective(10, 60)
    trace.collective(70, 40)
    trace.collective(132, 5)
    rows = sonde.json("analyze", "-r", "overlap_holes", trace.save(tmp_path / "t.json"))
    assert columns(rows, "Start (ns)", "Duration (ns)", "Kernel Before", "Kernel After") == [
        (60 * US, 50 * US, "second", "third"), (20 * US, 30 * US, "first", "second")]


def test_holes_add_up_to_the_exposed_communication(sonde, shared):
    rows = sonde.json("analyze", "-r", "overlap_holes:rows=0",
                      shared / "traces/ascend/torch-npu-trace_view.json.gz")
    assert sum(row["Duration (ns)"] for row in rows) == pytest.approx(101_963_203, abs=US)


def test_pipes_agree_with_the_vendors_ratios(sonde, shared):
    path = shared / "traces/ascend/torch-npu-kernel_details.csv"
    with path.open() as file:
        kernels = [row for row in csv.DictReader(file) if row["Type"] == "Conv2D"]
    total = sum(float(row["Duration(us)"]) for row in kernels)
    shares = {
        title: 100 * sum(float(row[ratio]) * float(row["Duration(us)"]) for row in kernels) / total
        for title, ratio in [("Cube (%)", "aic_mac_ratio"), ("MTE1 (%)", "aic_mte1_ratio"),
                             ("MTE2 (%)", "aic_mte2_ratio"), ("Scalar (%)", "aic_scalar_ratio")]}
    row, = [row for row in sonde.json("analyze", "-r", "pipe_util", path)
            if row["Name"] == "Conv2D"]
    assert row["Instances"] == len(kernels)
    assert {title: row[title] for title in shares} == pytest.approx(shares, abs=0.06)
    assert max(shares, key=shares.get).lower().startswith(row["Bound By"])


@pytest.mark.parametrize("rule", ["pal", "pipe_util", "overlap_holes", "ranks", "collectives"])
def test_absent_input_is_a_skip(sonde, tmp_path, rule):
    trace = Trace()
    trace.kernel("k", 0, 10)
    assert f"Skipped {rule}" in sonde("analyze", "-r", rule, trace.save(tmp_path / "t.json")).stdout
