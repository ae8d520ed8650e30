"""Real Trace Event files, against answers that were worked out elsewhere."""

import gzip
import json
from collections import Counter

import pytest

from harness import SHARED
from imported import Imported, total

TRACES = SHARED / "traces"
REAL = sorted(str(path.relative_to(TRACES)) for path in TRACES.glob("*/*.json*")
              if path.parent.name != "odd") or ["none"]
ODD = sorted(path.name for path in TRACES.glob("odd/*") if path.stem != "expected") or ["none"]
NPU = "traces/ascend/torch-npu-trace_view.json.gz"


def top(events):
    totals, counts = Counter(), Counter(event.name for event in events)
    for event in events:
        totals[event.name] += event.duration
    return [{"name": name, "count": counts[name], "total_ns": totals[name]}
            for name in sorted(totals, key=lambda name: (-totals[name], name))[:3]]


def source_events(path):
    data = path.read_bytes()
    document = json.loads(gzip.decompress(data) if path.suffix == ".gz" else data)
    return document["traceEvents"] if isinstance(document, dict) else document


def signature(name, args):
    return name, json.dumps(args, sort_keys=True)


@pytest.mark.parametrize("name", REAL)
def test_counts_totals_and_arguments_are_exact(sonde, shared, name):
    expected = json.loads((TRACES / "expected.json").read_text())[name]
    trace = Imported(sonde, TRACES / name)
    assert trace.metadata["sources"][0]["format"] == expected["format"]
    assert set(trace.problems) <= {"unfinished_spans", "unmatched_ends"}

    raw = source_events(TRACES / name)
    paired = {event["name"] for event in raw if event["ph"] == "B"}
    whole = [span for span in trace.where(type="span") if not span.flags & {"async", "unfinished"}]
    spans = [span for span in whole if span.name not in paired or "tdur" in span.args]
    pairs = [span for span in whole if span.name in paired and "tdur" not in span.args]
    kernels, copies, collectives = map(trace.work, ("kernel", "copy", "collective"))
    found = {
        "kernel_count": len(kernels), "kernel_total_ns": total(kernels),
        "top_kernels": top(kernels), "collective_count": len(collectives),
        "collective_total_ns": total(collectives), "memcpy_count": len(copies),
        "memcpy_bytes": sum(copy.means.get("bytes", 0) for copy in copies),
        "runtime_api_count": len(trace.where(kind="api")), "span_count": len(spans),
        "top_spans": top(spans), "pair_count": len(pairs), "top_pairs": top(pairs),
    }
    wanted = {key: value for key, value in expected["computed"].items() if value is not None}
    assert {key: found[key] for key in wanted} == wanted
    for figure in expected["published"]:
        if figure["metric"] in found and isinstance(figure["value"], int):
            slack = 1000 if figure["metric"].endswith("_ns") else 0
            assert abs(found[figure["metric"]] - figure["value"]) <= slack
        if figure["metric"] == "first_step_start_unix_ns":
            start = trace.metadata["unix_origin_ns"] + trace.where(action="step")[0].start
            assert abs(start - figure["value"]) <= 1000

    fields = {"ph", "name", "cat", "pid", "tid", "ts", "dur", "args"}
    assert Counter(signature(span.name, span.args) for span in spans) == Counter(
        signature(event["name"], {**{key: event[key] for key in event.keys() - fields},
                                  **event.get("args", {})})
        for event in raw if event["ph"] == "X" and "dur" in event)


@pytest.mark.parametrize("name", ODD)
def test_odd_files_give_their_answers(sonde, shared, name):
    expected = json.loads((TRACES / "odd/expected.json").read_text())[name]
    result = sonde("stats", "-r", "gpu_kern_sum", "-f", "json", TRACES / "odd" / name)
    rows = json.loads(result.stdout)
    assert sum(row["Instances"] for row in rows) == expected["kernel_count"]
    assert sum(row["Total Time (ns)"] for row in rows) == expected["kernel_total_ns"]
    assert ("warning" in result.stderr) == expected["warns"]


def test_kineto_devices_hang_under_the_process_that_drives_them(sonde, shared):
    trace = Imported(sonde, shared / "traces/kineto-nvidia/h100-bert-small.json.gz")
    kernel = trace.work("kernel")[0]
    device = trace.above(kernel, "device")
    assert (device.name, device.properties["compute_units"]) == ("NVIDIA H100 80GB HBM3", 132)
    assert (kernel.track.number, trace.above(kernel, "context").number) == (7, 1)
    assert [kernel.means[key] for key in ("grid_x", "block_x", "registers")] == [564, 128, 32]
    # Some Python calls are filed under pid 0, which is also the device's number.
    assert {trace.above(event, "process").number for event in trace.events
            if event.kind in ("kernel", "api", "python")} == {19392}
    assert not any(trace.above(call, "device") for call in trace.where(kind="python"))
    copy = trace.one(kind="copy")
    assert [copy.means[key] for key in ("direction", "source_memory", "target_memory")] == [2, 2, 1]
    assert trace.one(kind="range").means["step"] == 6


def test_rocm_device_gets_the_only_model_listed(sonde, shared):
    trace = Imported(sonde, shared / "traces/kineto-amd/mi300x-bert-small.json.gz")
    device = trace.above(trace.work("kernel")[0], "device")
    assert (device.number, device.name) == (2, "AMD Instinct MI300X VF")
    assert {event.api for event in trace.events if event.kind in ("api", "kernel")} == {"hip"}


def test_stream_waits_name_what_they_wait_for(sonde, shared):
    trace = Imported(sonde, shared / "traces/kineto-nvidia/a100-alexnet-syncs.json.gz")
    records = {call.means["correlation"] for call in trace.where(action="record_event")}
    waits = trace.where(kind="sync", action="stream_wait")
    assert waits and {wait.means["wait_correlation"] for wait in waits} <= records


def test_nccl_kernels_are_communication(sonde, shared):
    trace = Imported(sonde, shared / "traces/kineto-nvidia/a100-resnet-nccl.json.gz")
    nccl = [kernel for kernel in trace.work("kernel") if "communication" in kernel.flags]
    assert nccl == [kernel for kernel in trace.work("kernel") if "ncclKernel" in kernel.name]
    reduction = next(kernel for kernel in nccl if kernel.means.get("collective") == "allreduce")
    assert reduction.means["bytes"] == 4 * reduction.args["In msg nelems"]
    assert (reduction.means["group_size"], reduction.track.rank) == (2, 0)
    assert trace.metadata["world_size"] == 2


def test_ascend_tasks_reach_their_calls_operators_and_peers(sonde, shared):
    trace = Imported(sonde, shared / NPU)
    operators = {event.means["operator_id"]: event for event in trace.where(kind="operator")}
    calls = {event.means.get("correlation") for event in trace.events
             if event.track.role == "thread"}
    work = trace.work("kernel") + trace.work("collective")
    assert all(task.means["correlation"] in calls for task in work)
    assert all(operators[task.means["operator_id"]].start < task.start for task in work)
    assert {trace.above(event, "process").number for event in trace.events} == {3096504}
    assert [each.means["sequence"] for each in trace.work("collective")] == [0, 1, 2, 3]

    waits = [task for task in trace.work("subtask") if "wait" in task.flags]
    transfers = [task for task in trace.work("subtask") if task.name in ("Memcpy", "Reduce_Inline")]
    assert total(wait for wait in waits if wait.means.get("peer") == 5) == 101_683_031
    assert all(task.means["bytes"] > 0 for task in transfers)
    assert {event.name for event in trace.where(kind="derived", type="span")} == {
        "Computing", "Communication", "Communication(Not Overlapped)", "Free"}


def test_ascend_flows_stand_in_for_connection_ids(sonde, shared, tmp_path):
    path = shared / "traces/ascend/msprof-matmul-timeline.json"
    (tmp_path / "old.json").write_text(path.read_text().replace('"connection_id"', '"other"'))
    trace = Imported(sonde, "old.json")
    calls = {call.means["correlation"]: call for call in trace.where(name="Node@launch")}
    kernels = trace.work("kernel")
    assert len(kernels) == 9
    assert all(calls[each.means["correlation"]].args["other"] == each.args["other"]
               for each in kernels)


def test_tensorflow_counts_each_stream_once(sonde, shared):
    trace = Imported(sonde, shared / "traces/chrome/tensorflow1-gpu-timeline.json")
    assert Counter(event.track.number for event in trace.work("kernel")) == {12: 38}
    assert Counter(event.track.number for event in trace.work("copy")) == {13: 4, 14: 2}


def test_clang_includes_are_asynchronous_and_totals_are_derived(sonde, shared):
    trace = Imported(sonde, shared / "traces/chrome/clang19-time-trace.json")
    sources = [event for event in trace.where(name="Source") if event.flags == {"async"}]
    raw = [event for event in source_events(shared / "traces/chrome/clang19-time-trace.json")
           if event["name"] == "Source"]
    assert Counter((each.args["detail"], each.duration) for each in sources) == Counter(
        (begin["args"]["detail"], 1000 * (end["ts"] - begin["ts"]))
        for begin, end in zip(raw[::2], raw[1::2]))
    assert all(event.name.startswith("Total ") for event in trace.where(kind="derived"))
    assert trace.metadata["unix_origin_ns"] == 1736075080262243000
