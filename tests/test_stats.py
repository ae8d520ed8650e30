"""Every statistic, against SQL and Python run straight on the source files."""

import collections
import contextlib
import decimal
import gzip
import json
import re
import sqlite3
import statistics
import subprocess

import pytest

HEAD = "Time (%),Total Time (ns)"
SPREAD = "Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns)"
# As Nsight Systems prints them.
HEADERS = {
    "cuda_api_sum": f"{HEAD},Num Calls,{SPREAD},Name",
    "cuda_gpu_kern_sum": f"{HEAD},Instances,{SPREAD},Name",
    "cuda_gpu_kern_gb_sum": f"{HEAD},Instances,{SPREAD},GridXYZ,BlockXYZ,Name",
    "cuda_gpu_mem_time_sum": f"{HEAD},Count,{SPREAD},Operation",
    "cuda_gpu_mem_size_sum":
        "Total (MB),Count,Avg (MB),Med (MB),Min (MB),Max (MB),StdDev (MB),Operation",
    "cuda_gpu_sum": f"{HEAD},Instances,{SPREAD},Category,Operation",
    "cuda_api_gpu_sum": f"{HEAD},Instances,{SPREAD},Category,Operation",
    "nvtx_sum": f"{HEAD},Instances,{SPREAD},Style,Range",
    "cuda_api_trace": "Start (ns),Duration (ns),Name,Result,CorrID,Pid,Tid,T-Pri,Thread Name",
    "cuda_gpu_trace":
        "Start (ns),Duration (ns),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Reg/Trd,StcSMem (MB),"
        "DymSMem (MB),Bytes (MB),Throughput (MB/s),SrcMemKd,DstMemKd,Device,Ctx,GreenCtx,Strm,Name",
    "cuda_kern_exec_sum": "PID,TID,DevId,Count,QCount," + "".join(
        f"{prefix}{title}," for prefix in "TAQK" for title in SPREAD.split(","))
    + "API Name,Kernel Name",
    "nvtx_gpu_proj_sum":
        "Range,Style,Total Proj Time (ns),Total Range Time (ns),Range Instances,Proj Avg (ns),"
        "Proj Med (ns),Proj Min (ns),Proj Max (ns),Proj StdDev (ns),Total GPU Ops,Avg GPU Ops,"
        "Avg Range Lvl,Avg Num Child",
}
NSYS = ["saxpy-mpi-2022.2.sqlite", "cloverleaf-2024.5.sqlite", "two-gpu-nccl-2026.2.sqlite"]
KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL k JOIN StringIds s ON s.id = k.demangledName"


def query(path, sql):
    with contextlib.closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as database:
        return database.execute(sql).fetchall()


def unversioned(call):
    return re.sub(r"_v\d{4,}$", "", call)


def grouped(rows):
    """Lists each row's last field under the fields before it."""
    groups = collections.defaultdict(list)
    for *key, value in rows:
        groups[tuple(key)].append(value)
    return groups


def assert_spread(row, values, prefix="", unit="ns"):
    scale, step = (1e6, 0.001) if unit == "MB" else (1, 0.1)
    wanted = {"Avg": statistics.mean(values), "Med": statistics.median(values),
              "Min": min(values), "Max": max(values),
              "StdDev": statistics.stdev(values) if len(values) > 1 else 0}
    for title, value in wanted.items():
        assert row[f"{prefix}{title} ({unit})"] == pytest.approx(value / scale, abs=step * 0.501)


def assert_summary(rows, groups, count, *keys):
    assert groups
    assert sorted(tuple(row[key] for key in keys) for row in rows) == sorted(groups)
    totals = [row["Total Time (ns)"] for row in rows]
    assert totals == sorted(totals, reverse=True)
    for row in rows:
        values = groups[tuple(row[key] for key in keys)]
        assert (row["Total Time (ns)"], row[count]) == (sum(values), len(values))
        assert row["Time (%)"] == pytest.approx(100 * sum(values) / sum(totals), abs=0.0501)
        assert_spread(row, values)


@pytest.fixture
def two_gpus(shared):
    return shared / "traces/nsys/two-gpu-nccl-2026.2.sqlite"


def test_headers_are_those_of_nsight_systems(sonde, shared):
    path = shared / "traces/nsys" / NSYS[0]
    tables = sonde.stats(",".join(HEADERS), path)
    assert {name: ",".join(rows[0]) for name, rows in tables.items()} == HEADERS
    neutral = sonde.stats(",".join(name.removeprefix("cuda_") for name in HEADERS), path)
    assert list(neutral.values()) == list(tables.values())


def test_musa_aliases_have_the_keys_that_scripts_for_msys_read(sonde, shared):
    keys = {
        "musa_api_sum": {"Time(%)", "Total Time(ns)", "Num Calls", "Avg(ns)", "Max(ns)", "Name"},
        "musa_gpu_kern_gb_sum": {"Total Time(ns)", "Instances", "GridXYZ", "BlockXYZ", "Name"},
        "musa_gpu_mem_time_sum": {"Time(%)", "Total Time(ns)", "Count", "Avg(ns)", "Operation"},
        "musa_gpu_sum": {"Time(%)", "Total Time(ns)", "instances", "Category", "Operation"},
        "musa_kern_exec_sum": {"QAvg(ns)", "QMax(ns)", "KAvg(ns)", "Api Name", "Kernel Name"},
    }
    tables = sonde.stats(",".join(keys), shared / "traces/nsys" / NSYS[0])
    for name, wanted in keys.items():
        assert wanted <= set(tables[name][0])


@pytest.mark.parametrize("name", NSYS)
def test_summaries_agree_with_sql(sonde, shared, name):
    path = shared / "traces/nsys" / name
    tables = sonde.stats("gpu_kern_sum,gpu_kern_sum:base,gpu_kern_gb_sum,api_sum,"
                         "gpu_mem_time_sum,gpu_mem_size_sum,gpu_sum,api_gpu_sum", path)
    kernels = query(path, f"SELECT value, end - start FROM {KERNELS}")
    assert_summary(tables["gpu_kern_sum"], grouped(kernels), "Instances", "Name")
    short = query(path, f"SELECT value, end - start FROM {KERNELS.replace('demangled', 'short')}")
    assert_summary(tables["gpu_kern_sum_2"], grouped(short), "Instances", "Name")
    shaped = query(path, "SELECT printf('%4d %4d %4d', gridX, gridY, gridZ), "
                   "printf('%4d %4d %4d', blockX, blockY, blockZ), value, end - start "
                   f"FROM {KERNELS}")
    assert_summary(tables["gpu_kern_gb_sum"], grouped(shaped), "Instances",
                   "GridXYZ", "BlockXYZ", "Name")
    calls = [(unversioned(call), duration) for call, duration in query(
        path, "SELECT value, end - start FROM CUPTI_ACTIVITY_KIND_RUNTIME "
        "JOIN StringIds ON id = nameId")]
    assert_summary(tables["api_sum"], grouped(calls), "Num Calls", "Name")

    memory = query(path, "SELECT '[CUDA memcpy ' || CASE copyKind WHEN 1 THEN 'Host-to-Device' "
                   "WHEN 2 THEN 'Device-to-Host' WHEN 8 THEN 'Device-to-Device' END || ']', "
                   "end - start, bytes FROM CUPTI_ACTIVITY_KIND_MEMCPY")
    if query(path, "SELECT 1 FROM sqlite_master WHERE name = 'CUPTI_ACTIVITY_KIND_MEMSET'"):
        memory += query(path, "SELECT '[CUDA memset]', end - start, bytes "
                        "FROM CUPTI_ACTIVITY_KIND_MEMSET")
    assert_summary(tables["gpu_mem_time_sum"], grouped(row[:2] for row in memory),
                   "Count", "Operation")
    sizes = grouped(row[::2] for row in memory)
    assert len(tables["gpu_mem_size_sum"]) == len(sizes)
    for row in tables["gpu_mem_size_sum"]:
        assert row["Total (MB)"] == pytest.approx(sum(sizes[row["Operation"],]) / 1e6, abs=0.00051)
        assert_spread(row, sizes[row["Operation"],], unit="MB")

    work = [("CUDA_KERNEL", *row) for row in kernels] + [("MEMORY_OPER", *r[:2]) for r in memory]
    assert_summary(tables["gpu_sum"], grouped(work), "Instances", "Category", "Operation")
    assert_summary(tables["api_gpu_sum"], grouped(work + [("CUDA_API", *row) for row in calls]),
                   "Instances", "Category", "Operation")


def test_os_calls_agree_with_sql(sonde, shared):
    path = shared / "traces/nsys" / NSYS[1]
    calls = query(path, "SELECT value, end - start FROM OSRT_API JOIN StringIds ON id = nameId "
                  "WHERE eventClass = 27")
    assert_summary(sonde.stats("osrt_sum", path), grouped(calls), "Num Calls", "Name")


def test_nested_duplicate_calls_count_unless_distinct(sonde, shared):
    path = shared / "traces/nsys" / NSYS[0]
    tables = sonde.stats("api_sum,api_sum:distinct,api_trace,kern_exec_sum", path)
    assert sum(row["Num Calls"] for row in tables["api_sum"]) == len(tables["api_trace"]) == 95
    assert sum(row["Num Calls"] for row in tables["api_sum_2"]) == 57
    assert [row["Count"] for row in tables["kern_exec_sum"]] == [5]


def test_mangled_names(sonde, two_gpus):
    names = query(two_gpus, f"SELECT value, end - start FROM {KERNELS.replace('dem', 'm')}")
    assert_summary(sonde.stats("gpu_kern_sum:mangled", two_gpus), grouped(names),
                   "Instances", "Name")


def test_kernels_named_after_their_range(sonde, shared):
    rows = sonde.stats("gpu_kern_sum:base:nvtx-name", shared / "traces/nsys" / NSYS[0])
    assert [(row["Name"], row["Instances"]) for row in rows] == [("saxpy/saxpy", 5)]


def test_gpu_trace_lists_each_operation_in_order(sonde, two_gpus):
    rows = sonde.stats("gpu_trace", two_gpus)
    assert [row["Start (ns)"] for row in rows] == sorted(row["Start (ns)"] for row in rows)
    titles = ["Start (ns)", "Duration (ns)", "CorrId", "Ctx", "Strm"]
    common = "start, end - start, correlationId, contextId, streamId"
    assert sorted(tuple(row[title] for title in [*titles, "GrdX", "BlkY", "Reg/Trd", "Name"])
                  for row in rows if row["GrdX"]) == sorted(query(
                      two_gpus, f"SELECT {common}, gridX, blockY, registersPerThread, value "
                      f"FROM {KERNELS}"))
    copies = sorted(query(two_gpus, f"SELECT {common}, bytes FROM CUPTI_ACTIVITY_KIND_MEMCPY"))
    listed = sorted([row[title] for title in [*titles, "Throughput (MB/s)"]]
                    for row in rows if "memcpy" in row["Name"])
    for row, (*fields, size) in zip(listed, copies, strict=True):
        assert row == [*fields, pytest.approx(size * 1e3 / fields[1], abs=0.00051)]


def launched_work(path):
    """(thread, call's start and end, call's name, device, work's start and end, kernel's name)"""
    tables = [f"SELECT {columns}, correlationId, globalPid FROM {source}" for columns, source in [
        ("deviceId, start, end, value", KERNELS),
        ("deviceId, start, end, NULL", "CUPTI_ACTIVITY_KIND_MEMCPY"),
        ("deviceId, start, end, NULL", "CUPTI_ACTIVITY_KIND_MEMSET")]]
    return query(path,
                 "SELECT globalTid, r.start, r.end, s.value, deviceId, w.start, w.end, w.value "
                 f"FROM ({' UNION ALL '.join(tables)}) w JOIN CUPTI_ACTIVITY_KIND_RUNTIME r "
                 "ON r.correlationId = w.correlationId AND globalTid >> 24 = globalPid >> 24 "
                 "JOIN StringIds s ON s.id = nameId")


def test_launch_queue_and_kernel_times_agree_with_a_sql_join(sonde, two_gpus):
    groups = grouped((thread >> 24 & 0xffffff, thread & 0xffffff, device, unversioned(call), name,
                      (called, returned, start, end))
                     for thread, called, returned, call, device, start, end, name
                     in launched_work(two_gpus) if name)
    rows = sonde.stats("kern_exec_sum", two_gpus)
    assert len(rows) == len(groups) > 0
    for row in rows:
        runs = groups[tuple(row[key] for key in ["PID", "TID", "DevId", "API Name", "Kernel Name"])]
        queued = [start - returned for _, returned, start, _ in runs if start > returned]
        assert (row["Count"], row["QCount"]) == (len(runs), len(queued))
        assert_spread(row, [max(run[1], run[3]) - run[0] for run in runs], "T")
        assert_spread(row, [run[1] - run[0] for run in runs], "A")
        assert_spread(row, [run[3] - run[2] for run in runs], "K")
        if queued:
            assert_spread(row, queued, "Q")


def test_projections_agree_with_a_search(sonde, two_gpus):
    launches = grouped((row[0], row[1] >> 20, row) for row in launched_work(two_gpus))
    ranges = query(two_gpus, "SELECT coalesce(text, value), globalTid, start, end FROM NVTX_EVENTS "
                   "LEFT JOIN StringIds ON id = textId WHERE eventType = 59 AND end IS NOT NULL")
    wanted = collections.defaultdict(list)
    for name, thread, start, end in ranges:
        inside = [row for part in range(start >> 20, (end >> 20) + 1)
                  for row in launches[thread, part] if start <= row[1] and row[2] <= end]
        if inside:
            wanted[name].append((max(row[6] for row in inside) - min(row[5] for row in inside),
                                 end - start, 1, len(inside)))
    titles = ["Total Proj Time (ns)", "Total Range Time (ns)", "Range Instances", "Total GPU Ops"]
    assert len(wanted) > 1000
    assert {row["Range"].split(":", 1)[1]: [row[title] for title in titles]
            for row in sonde.stats("nvtx_gpu_proj_sum", two_gpus)} == {
                name: [sum(column) for column in zip(*found)] for name, found in wanted.items()}


def test_filters_keep_what_overlaps_on_the_chosen_device(sonde, two_gpus):
    kernels = query(two_gpus, f"SELECT value, end - start FROM {KERNELS} "
                    "WHERE deviceId = 1 AND end > 60200000000 AND start < 60300000000")
    arguments = ["--device", "1", "--filter-time", "60.2s/60300ms", two_gpus]
    assert_summary(sonde.stats("gpu_kern_sum", *arguments), grouped(kernels), "Instances", "Name")
    # Launches before the time range still count for kernels inside it.
    assert sum(row["Count"] for row in sonde.stats("kern_exec_sum", *arguments)) == sum(
        1 for *_, device, start, end, name in launched_work(two_gpus)
        if name and device == 1 and end > 60200000000 and start < 60300000000)
    assert "devices 0, 1" in sonde("stats", "--device", "5", two_gpus, status=2).stderr
    assert "matches nothing" in sonde("stats", "--filter-time", "/1ms", two_gpus).stderr


def kineto_spans(path):
    with gzip.open(path) as file:
        events = json.load(file, parse_float=decimal.Decimal)["traceEvents"]
    return [{**event, "start": int(event["ts"] * 1000), "ns": round(event["dur"] * 1000)}
            for event in events if event["ph"] == "X"]


def is_work(span):
    return span["cat"] in ("kernel", "gpu_memcpy", "gpu_memset")


@pytest.mark.parametrize("name", ["kineto-nvidia/h100-bert-small.json.gz",
                                  "kineto-nvidia/a100-resnet-nccl.json.gz",
                                  "kineto-amd/mi300x-bert-small.json.gz"])
def test_device_time_goes_to_the_operator_that_pytorch_names(sonde, shared, name):
    """Sonde finds the operator by nesting, so PyTorch's External id is a second opinion."""
    path = shared / "traces" / name
    spans = kineto_spans(path)
    operators = {span["args"]["External id"]: span["name"]
                 for span in spans if span["cat"] == "cpu_op"}
    wanted = grouped((operators.get(span["args"].get("External id"), "[no operator]"), span["ns"])
                     for span in spans if is_work(span))
    tables = sonde.stats("op_sum,op_sum:shapes", path)
    for rows in tables.values():
        found = grouped((row["Name"], row["Self GPU (ns)"]) for row in rows if row["GPU Ops"])
        assert {key: sum(times) for key, times in found.items()} == {
            key: sum(times) for key, times in wanted.items()}


def test_steps_own_the_work_that_they_launched(sonde, shared):
    path = shared / "traces/kineto-nvidia/a100-resnet-nccl.json.gz"
    spans = kineto_spans(path)
    launched = {span["args"]["correlation"]: span["start"]
                for span in spans if span["cat"] in ("cuda_runtime", "cuda_driver")}
    steps = [span for span in spans
             if span["cat"] == "user_annotation" and span["name"].startswith("ProfilerStep#")]
    tables = sonde.stats("step_sum,comm_sum,gpu_kern_sum", path)
    assert steps
    for row, step in zip(tables["step_sum"], sorted(steps, key=lambda span: span["start"]),
                         strict=True):
        work = [span for span in spans if is_work(span) and
                0 <= launched.get(span["args"]["correlation"], 0) - step["start"] < step["ns"]]
        edges = sorted([(span["start"], 1) for span in work] +
                       [(span["start"] + span["ns"], -1) for span in work])
        busy = running = 0
        for (time, change), (later, _) in zip(edges, edges[1:]):
            running += change
            busy += later - time if running > 0 else 0
        assert (row["Name"], row["Duration (ns)"]) == (step["name"], step["ns"])
        assert (row["GPU Ops"], row["Busy (ns)"]) == (len(work), busy)
        assert row["Kernels (ns)"] == sum(span["ns"] for span in work if span["cat"] == "kernel")
        assert row["Communication (ns)"] == sum(span["ns"] for span in work
                                                if span["name"].startswith("nccl"))
    assert {(row["Name"], row["Total Time (ns)"]) for row in tables["comm_sum"]} == {
        (row["Name"], row["Total Time (ns)"]) for row in tables["gpu_kern_sum"]
        if row["Name"].startswith("nccl")} != set()


@pytest.mark.parametrize("name, api", [("kineto-nvidia/h100-bert-small.json.gz", "CUDA"),
                                       ("kineto-amd/mi300x-bert-small.json.gz", "HIP")])
def test_device_work_is_labelled_with_the_api_of_the_calls(sonde, shared, name, api):
    rows = sonde.stats("gpu_sum", shared / "traces" / name)
    assert {row["Category"] for row in rows} == {f"{api}_KERNEL", "MEMORY_OPER"}
    assert any(row["Operation"].startswith(f"[{api} memcpy ") for row in rows)


def test_ascend_work_reaches_its_operator_and_derived_rows_are_no_work(sonde, shared):
    name = "ascend/torch-npu-trace_view.json.gz"
    figures = json.loads((shared / "traces/expected.json").read_text())[name]["computed"]
    tables = sonde.stats("gpu_sum,comm_sum:base,op_sum", shared / "traces" / name)
    count = figures["kernel_count"] + figures["collective_count"] + figures["memcpy_count"]
    assert sum(row["Instances"] for row in tables["gpu_sum"]) == count
    assert sum(row["GPU Ops"] for row in tables["op_sum"]) == count
    # The file has no arrow from an operator to five of its copies.
    assert [row["GPU Ops"] for row in tables["op_sum"] if row["Name"] == "[no operator]"] == [5]
    assert [(row["Instances"], row["Total Time (ns)"]) for row in tables["comm_sum"]] == [
        (figures["collective_count"], figures["collective_total_ns"])]


def test_mpi_and_graphics_calls_have_summaries_of_their_own(sonde, shared, tmp_path):
    copy = tmp_path / "more.sqlite"
    copy.write_bytes((shared / "traces/nsys" / NSYS[1]).read_bytes())
    before = sonde.stats("api_sum", copy)
    sources = {"mpi_event_sum": ("MPI_OTHER_EVENTS", "textId", "MPI_Init"),
               "opengl_api_sum": ("OPENGL_API", "nameId", "glFinish"),
               "vulkan_api_sum": ("VULKAN_API", "nameId", "vkQueueSubmit")}
    with contextlib.closing(sqlite3.connect(copy)) as database, database:
        for table, column, call in sources.values():
            text = database.execute("INSERT INTO StringIds (value) VALUES (?)", [call]).lastrowid
            database.execute(f"CREATE TABLE {table} AS SELECT start, start + 7 AS end, globalTid, "
                             f"{text} AS {column} FROM CUPTI_ACTIVITY_KIND_RUNTIME LIMIT 3")
    tables = sonde.stats(",".join(["api_sum", *sources]), copy)
    assert tables["api_sum"] == before
    for name, (_, _, call) in sources.items():
        (row,) = tables[name]
        assert (row["Name"], *list(row.values())[:3]) == (call, 100, 21, 3)
    assert "Total Time(ns)" in tables["opengl_api_sum"][0]


def test_every_report_copes_with_odd_files(sonde, shared):
    names = re.findall(r"^[* ] (\w+_\w+) ", sonde("stats", "--help-reports").stdout, re.MULTILINE)
    opened = [path for path in sorted((shared / "traces/odd").glob("*.json*"))
              if sonde("info", path, status=None).returncode == 0]
    assert opened
    for path in opened:
        text = sonde("stats", "-r", ",".join(names), path, env={"COLUMNS": "80"}).stdout
        assert all(name in text for name in names)


def test_span_counts_and_totals_are_the_expected_ones(sonde, shared):
    expected = json.loads((shared / "traces/expected.json").read_text())
    traces = {name: entry["computed"] for name, entry in expected.items()
              if entry["computed"]["span_count"] is not None}
    assert traces
    for name, figures in traces.items():
        rows = sonde.stats("span_sum", shared / "traces" / name)
        assert sum(row["Instances"] for row in rows) == (
            figures["span_count"] + figures["pair_count"]), name
        if not (figures["span_count"] and figures["pair_count"]):
            assert [{"name": row["Name"], "count": row["Instances"],
                     "total_ns": row["Total Time (ns)"]} for row in rows[:3]] == (
                         figures["top_spans"] or figures["top_pairs"]), name


def test_self_time_and_spans_that_are_left_out(sonde, tmp_path):
    events = [{"ph": "X", "name": "outer", "ts": 0, "dur": 100},
              {"ph": "B", "name": "inner", "ts": 10}, {"ph": "E", "ts": 40},
              {"ph": "X", "name": "leaf", "ts": 20, "dur": 5},
              {"ph": "X", "name": "leaf", "ts": 20, "dur": 50, "tid": 2},
              {"ph": "b", "name": "request", "cat": "net", "id": 1, "ts": 50},
              {"ph": "e", "name": "request", "cat": "net", "id": 1, "ts": 70},
              {"ph": "B", "name": "open", "ts": 90, "tid": 2}]
    (tmp_path / "t.json").write_text(json.dumps([{"pid": 1, "tid": 1, **e} for e in events]))
    tables = sonde.stats("span_sum,span_sum:async:unfinished", "t.json")
    own = [{row["Name"]: row["Self Time (ns)"] // 1000 for row in rows} for rows in tables.values()]
    assert own[0] == {"outer": 70, "inner": 25, "leaf": 55}
    assert own[1] == {**own[0], "request": 20, "open": 10}


def test_failed_calls_are_listed_by_result(sonde, shared, tmp_path):
    copy = tmp_path / "failing.sqlite"
    copy.write_bytes((shared / "traces/nsys" / NSYS[1]).read_bytes())
    assert sonde.stats("api_errors", copy) == []
    with contextlib.closing(sqlite3.connect(copy)) as database, database:
        database.execute("UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET returnValue = 2 WHERE nameId = "
                         "(SELECT id FROM StringIds WHERE value = 'cudaMalloc_v3020')")
    (count, first, last), = query(copy, "SELECT count(*), min(start), max(start) "
                                  "FROM CUPTI_ACTIVITY_KIND_RUNTIME WHERE returnValue")
    assert sonde.stats("api_errors", copy) == [{
        "Num Calls": count, "First (ns)": first, "Last (ns)": last, "Result": 2,
        "Name": "cudaMalloc"}]


TRAINING = """
import json, torch
model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.ReLU(), torch.nn.Flatten(),
                            torch.nn.Linear(144, 8), torch.nn.LayerNorm(8))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
with torch.profiler.profile(record_shapes=True) as profile:
    for batch in (2, 2, 5):
        optimizer.zero_grad()
        with torch.profiler.record_function("forward"):
            loss = model(torch.randn(batch, 3, 8, 8)).sum()
        loss.backward()
        optimizer.step()
profile.export_chrome_trace("trace.json")
json.dump([[[row.key, row.count, row.cpu_time_total, row.self_cpu_time_total,
             row.is_user_annotation]
            for row in profile.key_averages(group_by_input_shape=by_shape)]
           for by_shape in (False, True)], open("averages.json", "w"))
"""


def test_agrees_with_pytorchs_own_key_averages(sonde, conda_rig, tmp_path):
    subprocess.run([conda_rig("pytorch-cpu") / "bin/python", "-c", TRAINING],
                   cwd=tmp_path, check=True, capture_output=True)
    averages, by_shape = json.loads((tmp_path / "averages.json").read_text())
    tables = sonde.stats("op_sum,op_sum:shapes,span_sum", "trace.json")
    found = {row["Name"]: (row["Instances"], row["Total CPU (ns)"], row["Self CPU (ns)"])
             for row in tables["op_sum"]}
    found |= {row["Name"]: (row["Instances"], row["Total Time (ns)"], row["Self Time (ns)"])
              for row in tables["span_sum"]
              if row["Name"] in {name for name, *_, is_range in averages if is_range}}
    assert len(found) > 30
    assert found == {name: (count, round(total * 1000), round(own * 1000))
                     for name, count, total, own, _ in averages}
    assert sorted((row["Name"], row["Instances"], row["Total CPU (ns)"])
                  for row in tables["op_sum_2"]) == sorted(
                      (name, count, round(total * 1000))
                      for name, count, total, _, is_range in by_shape if not is_range)
