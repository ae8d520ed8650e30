"""The SQLite importers: Nsight Systems and Ascend."""

import gzip
import json
import random
import shutil
import sqlite3
from collections import Counter

import pytest

FILES = ["nsys/cloverleaf-2024.5.sqlite", "nsys/saxpy-mpi-2022.2.sqlite",
         "nsys/two-gpu-nccl-2026.2.sqlite", "ascend/torch-npu-profiler.db",
         "ascend/torch-npu-kernel_details.csv", "ascend/msprof-matmul-op_summary.csv"]
PROCESS = 1 << 48 | 77 << 24
THREAD = PROCESS | 78
ON_DEVICE = {"globalPid": PROCESS, "deviceId": 0, "contextId": 1, "streamId": 7}


def rows(sonde, path, query):
    return [tuple(row.values()) for row in sonde.json("sql", path, query)]


def make_database(path, **tables):
    """Each table is a list of rows; its columns are those that any row has."""
    with sqlite3.connect(path) as database:
        for name, table in tables.items():
            columns = list({column: None for row in table for column in row})
            database.execute(f"CREATE TABLE {name} ({', '.join(map(json.dumps, columns))})")
            database.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(columns))})",
                                 [[row.get(column) for column in columns] for row in table])
    database.close()
    return path


def strings(*values):
    return [{"id": number, "value": value} for number, value in enumerate(values)]


def kernel(start, end, **columns):
    return {"start": start, "end": end, "demangledName": 0, **ON_DEVICE, **columns}


@pytest.fixture
def nsys(tmp_path):
    return lambda *names, **tables: make_database(
        tmp_path / "made.sqlite", StringIds=strings("saxpy", *names), **tables)


def covered(spans):
    total, reached = 0, 0
    for start, end in sorted(spans):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total


def measure(sonde, path):
    events = sonde.json("sql", path, "SELECT kind, name, start_ns, end_ns, bytes FROM events")
    spans = {kind: [(e["start_ns"], e["end_ns"]) for e in events if e["kind"] == kind]
             for kind in ("kernel", "collective", "copy", "api")}
    kernels = sonde.stats("gpu_kern_sum", path)
    work = spans["kernel"] + spans["collective"]
    exposed = covered(work) - covered(spans["kernel"])
    return {
        "kernel_count": sum(row["Instances"] for row in kernels),
        "kernel_total_ns": sum(row["Total Time (ns)"] for row in kernels),
        "top_kernels": [{"name": row["Name"], "count": row["Instances"],
                         "total_ns": row["Total Time (ns)"]} for row in kernels[:3]],
        "collective_count": len(spans["collective"]),
        "collective_total_ns": sum(end - start for start, end in spans["collective"]),
        "memcpy_count": len(spans["copy"]),
        "memcpy_bytes": sum(e["bytes"] or 0 for e in events if e["kind"] == "copy"),
        "runtime_api_count": len(spans["api"]),
        "gpu_computing_ns": covered(spans["kernel"]),
        "gpu_idle_ns": max(end for _, end in work) - min(work)[0] - covered(work),
        "communication_ns": covered(spans["collective"]),
        "communication_not_overlapped_ns": exposed,
        "overlapped_ns": covered(spans["collective"]) - exposed,
    }


@pytest.mark.parametrize("name", FILES)
def test_real_files_give_the_computed_and_published_figures(sonde, shared, name):
    expected = json.loads((shared / "traces/expected.json").read_text())[name]
    found = measure(sonde, shared / "traces" / name)
    computed = {key: value for key, value in expected["computed"].items() if value is not None}
    assert {key: found[key] for key in computed} == computed
    for figure in expected["published"]:
        tolerance = 1000 if figure["metric"].endswith("_ns") else 0
        assert abs(found[figure["metric"]] - figure["value"]) <= tolerance, figure
    info = sonde.json("info", shared / "traces" / name)
    assert (info["complete"], info["lost"], info["warnings"]) == (True, 0, [])


def test_nested_versioned_calls_are_duplicates(sonde, shared):
    path = shared / "traces/nsys/saxpy-mpi-2022.2.sqlite"
    assert rows(sonde, path, "SELECT count(*) FROM api_calls") == [(57,)]
    assert rows(sonde, path, "SELECT count(*), sum(k.bytes) FROM copies k JOIN api_calls c "
                "USING (process_id, correlation) WHERE c.is_blocking AND "
                "'Pageable' IN (source_memory, target_memory)") == [(15, 3932160000)]
    assert rows(sonde, path, "SELECT name, properties ->> 'compute_units', rank FROM tracks "
                "WHERE role = 'device'") == [("NVIDIA A100-SXM4-40GB", 108, 0)]
    assert ("MPI", "MPI_Send") in rows(sonde, path, "SELECT domain, name FROM ranges")


def test_samples_have_their_call_chains(sonde, shared):
    path = shared / "traces/nsys/cloverleaf-2024.5.sqlite"
    source = sqlite3.connect(f"file:{path}?immutable=1", uri=True)
    leaves = source.execute("SELECT value FROM SAMPLING_CALLCHAINS c JOIN StringIds s "
                            "ON s.id = symbol WHERE stackDepth = 0").fetchall()
    samples = sonde.json("sql", path, "SELECT name, stack FROM samples")
    assert Counter((sample["name"],) for sample in samples) == Counter(leaves)
    assert [(sum(len(sample["stack"].split("\n")) for sample in samples),)] == source.execute(
        "SELECT count(*) FROM SAMPLING_CALLCHAINS").fetchall()


def test_a_wait_is_on_the_device_of_its_context(sonde, shared):
    assert rows(sonde, shared / "traces/nsys/two-gpu-nccl-2026.2.sqlite",
                "SELECT pid, device FROM tracks WHERE role = 'device' ORDER BY 1"
                ) == [(144, 0), (145, 1)]


def test_ascend_kernels_have_ratios_launches_and_operators(sonde, shared):
    path = shared / "traces/ascend/torch-npu-profiler.db"
    assert rows(sonde, path, "SELECT count(cube_mac), count(core_type), count(operator_id) "
                "FROM events WHERE kind = 'kernel'") == [(185, 187, 187)]
    assert rows(sonde, path, "SELECT count(*) FROM kernels k JOIN events c USING (process_id, "
                "correlation) WHERE c.device IS NULL AND c.action = 'launch'") == [(187,)]
    assert rows(sonde, path, "SELECT collective, sequence, bytes FROM events "
                "WHERE kind = 'collective' ORDER BY start_ns LIMIT 1"
                ) == [("allreduce", 0, 4097000 * 4)]
    assert rows(sonde, path, "SELECT count(DISTINCT peer) FROM events "
                "WHERE kind = 'subtask' AND is_wait") == [(7,)]
    assert rows(sonde, path, "SELECT step FROM ranges WHERE step") == [(50,)]


def test_unknown_columns_and_tables_are_kept(sonde, nsys):
    path = nsys(CUPTI_ACTIVITY_KIND_KERNEL=[kernel(5, 9, future=1.5, raw=b"\x01\xff")],
                NEW_EVENTS=[{"timestamp": 3, "globalTid": THREAD, "size": 4}])
    found = dict(rows(sonde, path, "SELECT name, args FROM events"))
    assert json.loads(found["saxpy"]).items() >= {"future": 1.5, "raw": "01ff"}.items()
    assert json.loads(found["NEW_EVENTS"]) == {"size": 4}


def test_tables_that_no_real_file_here_has(sonde, nsys):
    path = nsys(
        "MPI_Allreduce", "cudaEventQuery_v3020", "cudaMalloc_v3020",
        CUPTI_ACTIVITY_KIND_GRAPH_TRACE=[{"start": 1, "end": 5, **ON_DEVICE}],
        CUPTI_ACTIVITY_KIND_RUNTIME=[
            {"start": 1, "end": 2, "globalTid": THREAD, "nameId": 2, "returnValue": 600},
            {"start": 3, "end": 4, "globalTid": THREAD, "nameId": 3, "returnValue": 2}],
        CUPTI_ACTIVITY_KIND_CUDA_EVENT=[
            {**ON_DEVICE, "streamId": 9, "eventId": 4, "correlationId": number}
            for number in (10, 20, 40)],
        CUPTI_ACTIVITY_KIND_SYNCHRONIZATION=[
            {"start": 6, "end": 7, **ON_DEVICE, "syncType": 2, "eventId": 4, "correlationId": 30}],
        MPI_COLLECTIVES_EVENTS=[{"start": 8, "end": 18, "globalTid": THREAD, "textId": 1,
                                 "size": 64, "commHandle": 255}],
        MPI_RANKS=[{"globalTid": THREAD, "rank": 3}],
        GPU_METRICS=[{"timestamp": 2, "typeId": 256, "metricId": 1, "value": 55}],
        TARGET_INFO_GPU_METRICS=[{"typeId": 256, "metricId": 1, "metricName": "SMs Active"}],
        NVTX_EVENTS=[{"start": 2, "end": None, "eventType": 60, "text": "open",
                      "globalTid": THREAD}])
    assert rows(sonde, path, "SELECT duration_ns FROM events WHERE kind = 'graph'") == [(4,)]
    assert rows(sonde, path, "SELECT is_failed FROM api_calls ORDER BY start_ns") == [(0,), (1,)]
    assert rows(sonde, path, "SELECT wait_stream, wait_correlation FROM events "
                "WHERE kind = 'sync'") == [(9, 20)]
    assert rows(sonde, path, "SELECT name, bytes, communicator, rank FROM events "
                "WHERE api = 'mpi'") == [("MPI_Allreduce", 64, "0xff", 3)]
    assert rows(sonde, path, "SELECT name, value FROM counters") == [("SMs Active", 55)]
    assert rows(sonde, path, "SELECT end_ns, flags FROM events WHERE kind = 'range'"
                ) == [(18, "unfinished,async")]


def test_processes_that_each_see_one_device_keep_them_apart(sonde, nsys):
    path = nsys(
        CUPTI_ACTIVITY_KIND_KERNEL=[kernel(1, 2), kernel(1, 2, globalPid=PROCESS + (1 << 24))],
        TARGET_INFO_CUDA_DEVICE=[{"pid": 77, "cudaId": 0, "gpuId": 2},
                                 {"pid": 78, "cudaId": 0, "gpuId": 5}],
        TARGET_INFO_GPU=[{"id": 2, "name": "left"}, {"id": 5, "name": "right"}])
    assert rows(sonde, path, "SELECT pid, number, name FROM tracks WHERE role = 'device'"
                ) == [(77, 2, "left"), (78, 5, "right")]


def test_ascend_tables_that_no_real_file_here_has(sonde, tmp_path):
    thread = 5 << 32 | 6
    path = make_database(
        tmp_path / "msprof.db", STRING_IDS=strings("MEMCPY_ASYNC", "warm-up", "mine", "poll"),
        TASK=[{"startNs": 10, "endNs": 20, "globalTaskId": 1, "taskType": 0, "globalPid": 5}],
        MEMCPY_INFO=[{"globalTaskId": 1, "size": 64, "memcpyOperation": 2}],
        MSTX_EVENTS=[{"startNs": 1, "endNs": 9, "eventType": 2, "message": 1, "domainId": 2,
                      "globalTid": thread}],
        OSRT_API=[{"startNs": 2, "endNs": 3, "name": 3, "globalTid": thread}])
    assert rows(sonde, path, "SELECT bytes, direction FROM copies") == [(64, "Device-to-Host")]
    assert rows(sonde, path, "SELECT domain, name, tid FROM ranges") == [("mine", "warm-up", 6)]
    assert rows(sonde, path, "SELECT name, pid FROM os_calls") == [("poll", 5)]


def test_impossible_times_are_counted(sonde, nsys):
    path = nsys(CUPTI_ACTIVITY_KIND_KERNEL=[
        kernel(1, 4), kernel(9, 0), kernel(None, 3), kernel("soon", 3), kernel(2**63 - 1, 3)])
    assert rows(sonde, path, "SELECT duration_ns FROM kernels") == [(3,), (0,)]
    assert rows(sonde, path, "SELECT kind, count FROM problems ORDER BY 1"
                ) == [("lost", 3), ("repaired", 1)]


def test_a_log_is_read_and_nothing_beside_the_file_changes(sonde, nsys, tmp_path):
    path = nsys(CUPTI_ACTIVITY_KIND_KERNEL=[kernel(1, 4)])
    writer = sqlite3.connect(path, isolation_level=None)
    writer.execute("PRAGMA journal_mode = WAL")
    writer.execute("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET end = 6")
    for name, suffixes, duration in ("plain", [""], 3), ("logged", ["", "-wal"], 5):
        folder = tmp_path / f"{name}?#% x"
        folder.mkdir()
        for suffix in suffixes:
            shutil.copy(f"{path}{suffix}", folder / f"a.db{suffix}")
        before = folder.stat().st_mtime_ns, {file: file.read_bytes() for file in folder.iterdir()}
        assert rows(sonde, folder / "a.db", "SELECT duration_ns FROM kernels") == [(duration,)]
        assert before == (folder.stat().st_mtime_ns,
                          {file: file.read_bytes() for file in folder.iterdir()})
    writer.close()


def test_a_compressed_database_through_a_pipe(sonde, nsys):
    packed = gzip.compress(nsys(CUPTI_ACTIVITY_KIND_KERNEL=[kernel(1, 4)]).read_bytes())
    result = sonde("sql", "-f", "csv", "-", "SELECT name FROM kernels", input=packed, text=False)
    assert result.stdout == b"name\nsaxpy\n"


def test_a_view_in_place_of_a_table_is_not_run(sonde, nsys):
    path = nsys(OSRT_API=[{"start": 1, "end": 2, "nameId": 0}])
    with sqlite3.connect(path) as database:
        database.execute("CREATE VIEW CUPTI_ACTIVITY_KIND_KERNEL AS WITH RECURSIVE n(start, end) "
                         "AS (SELECT 1, 2 UNION ALL SELECT start, end FROM n) SELECT * FROM n")
    assert rows(sonde, path, "SELECT kind FROM events") == [("os",)]


def test_refusals_name_the_cause(sonde, nsys, shared, tmp_path):
    other = make_database(tmp_path / "other.db", customers=[{"name": "a"}])
    assert "unknown schema (tables: customers)" in sonde("stats", other, status=2).stderr
    lacking = nsys(CUPTI_ACTIVITY_KIND_KERNEL=[{"start": 1}])
    assert "CUPTI_ACTIVITY_KIND_KERNEL" in sonde("stats", lacking, status=2).stderr
    whole = (shared / "traces/nsys/saxpy-mpi-2022.2.sqlite").read_bytes()
    for size in 20, 4096, len(whole) // 2:
        (tmp_path / "cut.sqlite").write_bytes(whole[:size])
        assert "cut short or damaged" in sonde("stats", "cut.sqlite", status=2).stderr


def test_the_environment_is_left_out(sonde, nsys):
    path = nsys(OSRT_API=[{"start": 1, "end": 2, "nameId": 0}], META_DATA_CAPTURE=[
        {"name": "PROCESS_0:ENVIRONMENT_VARIABLE", "value": "HF_TOKEN=hunter2"},
        {"name": "PROCESS_0:COMMAND", "value": "train"}])
    metadata = sonde("sql", "-f", "csv", path, "SELECT * FROM metadata").stdout
    assert "train" in metadata and "hunter2" not in metadata


@pytest.mark.parametrize("name", ["nsys/saxpy-mpi-2022.2.sqlite", "ascend/torch-npu-profiler.db"])
def test_damaged_bytes_are_read_or_refused(sonde, shared, tmp_path, name):
    whole, chance = (shared / "traces" / name).read_bytes(), random.Random(11)
    for _ in range(12):
        damaged = bytearray(whole)
        for _ in range(chance.choice([3, 40])):
            damaged[chance.randrange(100, len(whole))] = chance.randrange(256)
        (tmp_path / "damaged").write_bytes(damaged)
        result = sonde("export", "-f", "damaged", status=None)
        assert result.returncode == 0 or (result.returncode == 2 and "damaged" in result.stderr)
