"""OpenCL programs on PoCL and Oclgrind, through ocl-icd's loader and through NVIDIA's."""

import os
import subprocess
import sys
from collections import Counter

import pytest

from harness import BUILD, ROOT, tool
from recording import Recording, build

POCL = "libpocl.so.2"
OCLGRIND = "/usr/lib/oclgrind/liboclgrind-rt-icd.so"
TWO_DEVICES = {"POCL_DEVICES": "pthread pthread"}
WORK = ("kernel", "copy", "memset")


@pytest.fixture
def cases():
    return build("opencl_cases.c", "-lOpenCL")


def drivers(folder, *libraries):
    """An environment in which the loader finds exactly these drivers."""
    vendors = folder / "vendors"
    vendors.mkdir(exist_ok=True)
    for index, library in enumerate(libraries):
        (vendors / f"{index}.icd").write_text(f"{library}\n")
    return {"OCL_ICD_VENDORS": f"{vendors}/"}


@pytest.fixture(params=["layers", "no layers"])
def env(request, tmp_path, conda_rig):
    """PoCL behind each kind of loader. NVIDIA's has no layers."""
    chosen = drivers(tmp_path, POCL)
    if request.param == "no layers":
        loader = next(conda_rig("cuda-opencl").glob("targets/*/lib/libOpenCL.so.1"))
        assert loader.read_bytes().count(b"OPENCL_LAYERS") == 0
        (tmp_path / "loader").mkdir()
        (tmp_path / "loader/libOpenCL.so.1").symlink_to(loader)
        chosen["LD_LIBRARY_PATH"] = str(tmp_path / "loader")
    return chosen


def record(sonde, *command, lost=0, **options):
    """Also checks what must hold of every recording."""
    recording = Recording(sonde, "-t", "opencl", *command, **options)
    assert recording.info["lost"] == lost
    assert lost or recording.info["warnings"] == []
    calls = launches(recording)
    work = recording.of_kind(*WORK, "sync")
    assert len({event.args["correlation"] for event in work}) == len(work)
    assert all(event.start >= calls[event.args["correlation"]].start for event in work)
    return recording


def launches(recording):
    return {call.args["correlation"]: call for call in recording.of_kind("api")
            if "correlation" in call.args}


def sizes(event, prefix):
    return tuple(event.args.get(f"{prefix}_{axis}") for axis in "xyz")


def test_clpeak_has_every_kernel_after_its_launch(sonde, env):
    recording = record(sonde, tool("clpeak"), "--kernel-latency", env=env)
    assert len(recording.of_kind("kernel")) == 20002
    assert len(recording.named("clEnqueueNDRangeKernel")) == 20002


@pytest.mark.parametrize("driver", [POCL, OCLGRIND])
def test_kernels_have_names_and_grids(sonde, cases, env, driver):
    tool("oclgrind")
    recording = record(sonde, cases, "kernels", env={**env, **drivers(sonde.folder, driver)})
    kernels = recording.of_kind("kernel")
    assert [(event.name, sizes(event, "grid"), sizes(event, "block")) for event in kernels] == [
        ("touch", (8, 3, 4), (8, 2, 1)),
        ("touch", (64, 6, 1), (None, None, None)),
        ("touch", (1, 1, 1), (1, 1, 1))]
    assert {call.action for call in launches(recording).values()} == {"launch"}
    finish, = recording.named("clFinish")
    assert kernels[-1].end <= finish.end

    context = recording.parent(kernels[0].track)
    device = recording.parent(context)
    assert [track["role"] for track in (kernels[0].track, context, device)] == [
        "stream", "context", "device"]
    assert ("Oclgrind" in device["name"]) == (driver == OCLGRIND)
    assert device["properties"]["compute_units"] >= 1


def test_a_long_kernel_name_is_whole(sonde, cases):
    tool("oclgrind")
    recording = record(sonde, cases, "long_name", env=drivers(sonde.folder, OCLGRIND))
    assert {event.name for event in recording.of_kind("kernel")} == {"k" * 600}


def test_transfers_have_bytes_direction_and_memory(sonde, cases, env):
    recording = record(sonde, cases, "transfers", env=env)
    calls = launches(recording)
    found = [f"{event.name} {event.args.get('bytes')} {row['Name'][8:-1].split()[-1]} "
             f"{row['SrcMemKd']} {row['DstMemKd']}".strip()
             + " blocking" * ("blocking" in calls[row["CorrId"]].flags)
             for event, row in zip(recording.of_kind(*WORK),
                                   sonde.stats("gpu_trace", recording.path), strict=True)]
    assert found == [
        "FillBuffer 100 memset Device",
        "WriteBuffer 200 Host-to-Device Pageable Device",
        "CopyBuffer 300 Device-to-Device Device Device",
        "ReadBuffer 400 Device-to-Host Device Pageable blocking",
        "MapBuffer 600 Device-to-Host Device Pinned blocking",
        "WriteBuffer 500 Host-to-Device Pinned Device blocking",
        "UnmapMemObject 600 Host-to-Device Pinned Device",
        "WriteBufferRect 30 Host-to-Device Pageable Device",
        "CopyBufferRect 30 Device-to-Device Device Device",
        "ReadBufferRect 30 Device-to-Host Device Pageable blocking",
        "MigrateMemObjects 4096 Host-to-Device Unknown Device",
        "FillImage 128 memset Array",
        "WriteImage 128 Host-to-Array Pageable Array",
        "CopyImage 128 Array-to-Array Array Array",
        "CopyImageToBuffer 128 Array-to-Device Array Device",
        "CopyBufferToImage 128 Device-to-Array Device Array",
        "ReadImage 128 Array-to-Host Array Pageable blocking",
        "MapImage 128 Array-to-Host Array Pinned blocking",
        "UnmapMemObject None Host-to-Array Pinned Array",
        "SVMMemFill 700 memset Managed",
        "SVMMemcpy 800 Device-to-Host Managed Pageable blocking",
        "SVMMap None Device-to-Host Managed Pinned blocking",
        "SVMUnmap 900 Host-to-Device Pinned Managed"]
    assert [(call.action, call.args["bytes"]) for call in recording.named("clCreateBuffer")] == [
        ("allocate", 4096)] * 2


def test_the_program_sees_no_difference(sonde, cases, env):
    alone = subprocess.run([cases, "observations"], env={**os.environ, **env}, check=True,
                           capture_output=True, text=True).stdout
    recording = record(sonde, cases, "observations", env=env)
    assert recording.run.stdout == alone
    assert alone.count("&time, NULL) = -7\n") == 5
    assert len(recording.of_kind("kernel")) == 7
    refused, = recording.named("clEnqueueReadBuffer")
    assert refused.flags == {"failed"} and refused.args == {"result": -30}


def test_waits_name_what_they_waited_for(sonde, cases, env):
    def awaited(events):
        return [(event.args.get("wait_stream"), event.args.get("wait_correlation"))
                for event in events]

    recording = record(sonde, cases, "waits", env=env)
    # The second wait's list ends with command 2, but command 1 finished later.
    assert awaited(recording.named("clWaitForEvents")) == [(2, 2), (1, 1)]
    assert awaited(recording.named("clEnqueueBarrierWithWaitList")) == [(1, 1)]
    assert awaited(recording.of_kind("sync")) == [(1, 1)]
    assert awaited(recording.of_kind("kernel")) == [(None, None), (None, None), (2, 3)]
    finish, = recording.named("clFinish")
    assert awaited([finish]) == [(1, None)]
    assert finish.action == "sync_stream" and finish.flags == {"wait", "blocking"}


def test_an_out_of_order_queue(sonde, cases, env):
    work = record(sonde, cases, "out_of_order", env=env).of_kind(*WORK)
    assert [event.args["correlation"] for event in work] == [*range(2, 202), 1]


def test_threads_and_devices(sonde, cases, env):
    recording = record(sonde, cases, "threads", env={**env, **TWO_DEVICES})
    kernels = recording.of_kind("kernel")
    devices = [recording.parent(recording.parent(event.track))["number"] for event in kernels]
    assert Counter(devices) == {0: 1500, 1: 500}
    streams = Counter(event.track["number"] for event in kernels)
    assert sorted(streams.values()) == [250] * 4 + [1000]


def test_two_drivers_at_once(sonde, cases, env):
    tool("oclgrind")
    both = {**env, **drivers(sonde.folder, POCL, OCLGRIND)}
    devices = record(sonde, cases, "every_platform", env=both).info["devices"]
    assert sorted((device["device"], device["events"]) for device in devices) == [(0, 3), (1, 3)]


@pytest.mark.parametrize("case", ["never_waits", "forks"])
def test_finished_work_is_collected_at_exit(sonde, cases, env, case):
    assert len(record(sonde, cases, case, env=env).of_kind("kernel")) == 3


@pytest.mark.parametrize("case, status", [("leaves_work", 0), ("is_killed", 137)])
def test_work_pending_at_death_is_counted_as_lost(sonde, cases, env, case, status):
    recording = record(sonde, cases, case, env=env, status=status, lost=5)
    assert len(recording.of_kind("kernel")) == 3
    assert len(recording.named("clEnqueueNDRangeKernel")) == 8


def test_opencl_opened_and_closed_with_dlopen(sonde, env):
    """Pending commands make the back end call the loader at exit, after it was closed."""
    library = build("opencl_cases.c", "-shared", "-fPIC", "-lOpenCL")
    script = """if True:
        import _ctypes, ctypes, sys
        cases = ctypes.CDLL(sys.argv[1])
        assert cases.main(2, (ctypes.c_char_p * 2)(b"cases", b"leaves_work")) == 0
        _ctypes.dlclose(cases._handle)
        assert not hasattr(ctypes.CDLL(None), "clGetExtensionFunctionAddress")"""
    recording = record(sonde, sys.executable, "-c", script, library, env=env, lost=5)
    assert len(recording.of_kind("kernel")) == 3


def test_device_clocks_are_fitted(sonde, cases):
    """Against a stand-in: PoCL with its times moved and scaled, differently for each device."""
    recording = record(sonde, cases, "skewed_clocks",
                       env={**drivers(sonde.folder, POCL), **TWO_DEVICES})
    truth = [tuple(map(int, line.split())) for line in recording.run.stdout.splitlines()]
    kernels = recording.of_kind("kernel")
    calls = launches(recording)
    assert [event.args["correlation"] for event in kernels] == list(range(1, 201))
    waits = recording.named("clWaitForEvents")
    assert all(event.end <= wait.end for event, wait in zip(kernels, waits, strict=True))
    for event, (_, duration) in zip(kernels, truth, strict=True):
        assert abs(event.end - event.start - duration) <= 2 + duration // 5000

    # The true times have another origin than the report. A kernel's launch call brackets the
    # clock, so there must be one origin that no kernel misses by more than that call's length.
    earliest, latest = [], []
    for event, (start, _) in zip(kernels, truth):
        call = calls[event.args["correlation"]]
        slack = call.end - call.start + (event.start - call.start) // 5000 + 1000
        earliest.append(event.start - start - slack)
        latest.append(event.start - start + slack)
    assert max(earliest) <= min(latest)


def test_other_programs_get_no_opencl(sonde):
    script = """if True:
        import ctypes
        assert not hasattr(ctypes.CDLL(None), "clGetPlatformIDs")
        assert "libsonde-opencl" not in open("/proc/self/maps").read()
        ctypes.CDLL("libOpenCL.so.1")"""
    recording = Recording(sonde, sys.executable, "-c", script)
    assert "opencl" not in recording.info["metadata"]["traced"]
    assert recording.info["warnings"] == []


def test_a_loader_with_no_way_in_is_reported(sonde):
    loader = sonde.folder / "libOpenCL.so.1"
    subprocess.run([tool("gcc"), "-shared", "-xc", "-", "-o", loader], check=True,
                   input=b"int clGetPlatformIDs(void) { return 0; }")
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).clGetPlatformIDs()"
    recording = Recording(sonde, sys.executable, "-c", script, loader)
    assert "OpenCL was loaded but not traced" in recording.run.stderr
    assert not Recording(sonde, "-t", "osrt", sys.executable, "-c", script, loader).info["warnings"]


@pytest.mark.unsanitized
@pytest.mark.parametrize("name",
                         ["launch_bound", "blocking_copies", "slow_input", "lock_contention"])
def test_an_example_and_its_fix_agree(name):
    outputs = [subprocess.run([BUILD / "examples" / name, *option], check=True, text=True,
                              capture_output=True).stdout for option in ([], ["--fixed"])]
    assert outputs[0] == outputs[1] and outputs[0].startswith("mean ")


@pytest.mark.unsanitized
def test_the_demo_can_run_again():
    for _ in range(2):
        done = subprocess.run([ROOT / "scripts/demo"], check=True, capture_output=True, text=True,
                              env={**os.environ, "SONDE_BUILD": str(BUILD)})
        assert "diffuse" in done.stdout and "none lost" in done.stderr


def test_the_oclgrind_launcher_is_said_to_bypass_tracing(sonde, cases):
    recording = Recording(sonde, tool("oclgrind"), cases, "long_name")
    [warning] = recording.info["warnings"]
    assert "liboclgrind-rt-icd.so" in warning and not recording.of_kind("api")
