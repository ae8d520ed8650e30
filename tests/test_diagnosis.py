"""Diagnoses of real traces, against figures that other scripts and the vendors worked out."""

import json

import pytest

PARTS = ("Compute", "Exposed Communication", "Exposed Copy", "Host Late", "Launch Latency",
         "Queue Gap", "Unexplained Idle")
H100 = "kineto-nvidia/h100-bert-small.json.gz"
MI300 = "kineto-amd/mi300x-bert-small.json.gz"
ASCEND = "ascend/torch-npu-trace_view.json.gz"
SAXPY = "nsys/saxpy-mpi-2022.2.sqlite"
CLOVERLEAF = "nsys/cloverleaf-2024.5.sqlite"
TOLERANCE_NS = 1000  # Publishers round.


class Diagnosis:
    def __init__(self, sonde, path, *options):
        tables = sonde.json("analyze", "-r", "verdict,time_budget,findings", path, *options)
        self.verdict = tables["verdict"][0]["Verdict"]
        self.budgets = [{title.removesuffix(" (ns)"): value for title, value in row.items()}
                        for row in tables["time_budget"]]
        self.findings = {row["Rule"]: row for row in tables["findings"]}
        self.text = self.verdict + json.dumps(tables["findings"])

    def figures(self, *names):
        budget, = self.budgets
        return [budget[name] for name in names]


@pytest.fixture
def diagnose(sonde, shared):
    return lambda name, *options: Diagnosis(sonde, shared / "traces" / name, *options)


def test_small_bert_on_an_h100_is_host_bound(diagnose):
    found = diagnose(H100)
    assert found.figures("Window", "Busy", "Host Late") == [3_907_825, 309_437, 3_179_854]
    assert found.verdict.startswith("Host-bound: the device works 7.0 % of the step")
    assert list(found.findings) == ["host_bound", "profiler_overhead"]
    assert "88.4 %" in found.findings["host_bound"]["Summary"]
    for words in ("graph", "bigger batches", "Python stack tracing was on"):
        assert words in found.verdict
    assert "aten::item" not in found.text


def test_small_bert_on_an_mi300x_is_host_bound(diagnose):
    found = diagnose(MI300)
    assert found.figures("Window", "Busy", "Host Late") == [3_495_976, 390_748, 2_032_900]
    assert found.verdict.startswith("Host-bound")


def test_an_ascend_rank_waits_for_its_peer(diagnose):
    found = diagnose(ASCEND)
    assert found.figures("Communication", "Exposed Communication") == pytest.approx(
        [105_991_876, 101_963_203], abs=4)
    assert list(found.findings)[:2] == ["exposed_communication", "slow_rank"]
    for words in ("65.4 % of the step", "Look at rank 5", "transfers take 4.14 ms"):
        assert words in found.verdict
    assert found.findings["slow_rank"]["Where"] == "rank 5"
    assert found.findings["slow_rank"]["Recoverable (ns)"] == 101_683_031
    assert "bandwidth" not in found.text.lower() and "aten::item" not in found.text


def test_saxpy_has_blocking_copies_and_small_grids(diagnose):
    found = diagnose(SAXPY)
    assert found.figures("Window", "Busy") == [1_097_327_843, 373_273_080]
    assert "15 blocking copies from or to pageable memory move 3.93 GB in 285 ms" in found.verdict
    assert "5 launches of saxpy have at most 2 blocks on 108 compute units" in found.verdict
    assert {"blocking_copy", "small_grid"} <= set(found.findings)
    assert "MPI_Send" in found.findings["exposed_communication"]["Summary"]
    assert "gradients" not in found.text and "batch" not in found.text


def test_cloverleaf_is_device_bound_despite_its_synchronisations(diagnose):
    found = diagnose(CLOVERLEAF)
    assert found.figures("Window", "Busy") == [342_407_810, 303_795_463]
    assert list(found.findings) == ["device_bound"]
    for words in ("Device-bound", "88.7 %", "at most 1.127 times", "PdV_kernel", "calc_dt_kernel"):
        assert words in found.verdict
    assert "synchroni" not in found.text.lower() and "cudaMalloc" not in found.text


def test_start_up_is_told_apart_without_steps(diagnose):
    verdict = diagnose("kineto-nvidia/a100-alexnet-syncs.json.gz").verdict
    assert "first uses" in verdict
    assert "Start-up (43.2 s, 99.6 % of the run) is left out" in verdict


def test_a_trace_without_a_device_names_its_largest_spans(diagnose):
    found = diagnose("chrome/clang19-time-trace.json")
    assert found.budgets == [] and list(found.findings) == ["hot_span"]
    assert "Frontend" in found.verdict


def test_published_figures_are_reproduced(sonde, diagnose, shared):
    compared = 0
    for name, entry in json.loads((shared / "traces/expected.json").read_text()).items():
        published = {item["metric"]: item["value"] for item in entry["published"]}
        if "gpu_computing_ns" not in published:
            continue
        budget, = diagnose(name).budgets
        ours = {"gpu_computing_ns": budget["Compute"], "gpu_busy_ns": budget["Busy"],
                "gpu_idle_ns": budget["Idle"], "gpu_window_ns": budget["Window"],
                "communication_ns": budget["Communication"],
                "communication_not_overlapped_ns": budget["Exposed Communication"],
                "overlapped_ns": budget["Communication"] - budget["Exposed Communication"]}
        if name.startswith("ascend"):
            # Ascend's Free includes exposed copies, and is counted from the first kernel.
            work = sonde.stats("gpu_trace", shared / "traces" / name)
            first = next(row["Start (ns)"] for row in work if "MEMCPY" not in row["Name"].upper())
            later, = diagnose(name, "--filter-time", f"{first}/").budgets
            ours["gpu_idle_ns"] = later["Idle"] + later["Exposed Copy"]
        for metric in ours.keys() & published.keys():
            assert abs(ours[metric] - published[metric]) <= TOLERANCE_NS, (name, metric)
            compared += 1
    assert compared == 27


def test_what_holds_for_every_trace(sonde, shared):
    paths = [path for folder in ("ascend", "chrome", "kineto-amd", "kineto-nvidia", "nsys", "odd")
             for path in sorted((shared / "traces" / folder).iterdir())
             if path.name != "expected.json"]
    for path in paths:
        tables = sonde.json("analyze", path, "--what-if", "kernels=1x,host=1x", "-r",
                            "time_budget,time_budget:steps,findings,critical_path:rows=99999")
        replay, = tables["what_if"]
        assert replay["Gain (ns)"] == 0, path
        assert sum(row["Time (ns)"] for row in tables["critical_path"]) == replay["Steady (ns)"]
        for row in tables["time_budget"] + tables["time_budget_2"]:
            assert sum(row[f"{part} (ns)"] for part in PARTS) == row["Window (ns)"], path
            assert row["Host Late (ns)"] == sum(
                value for title, value in row.items() if title.startswith("Late in")), path
        for part in PARTS if tables["time_budget_2"] else ():
            whole, steps = (sum(row[f"{part} (ns)"] for row in tables[name])
                            for name in ("time_budget", "time_budget_2"))
            assert whole == steps, (path, part)
        gains = [row["Recoverable (ns)"] for row in tables["findings"]]
        assert gains == sorted(gains, reverse=True), path
        for row in tables["findings"]:
            assert 0 < row["Recoverable (ns)"] <= replay["Steady (ns)"] <= replay["Run (ns)"], path
            assert row["Start (ns)"] < row["End (ns)"] and row["Summary"] and row["Fix"], path
