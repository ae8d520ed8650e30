"""The six expert rules."""

import random
import sqlite3
from contextlib import closing

import pytest

from made_traces import US, Trace, columns

RULES = ["memcpy_sync", "memcpy_async", "memset_sync", "api_sync", "gpu_gaps", "gpu_time_util"]


def rows(sonde, rule, *arguments):
    return sonde.json("analyze", "-r", rule, *arguments)


@pytest.fixture
def transfers(tmp_path):
    trace = Trace()
    for start, duration, name, call, size in [
        (0, 10, "Memcpy HtoD (Pageable -> Device)", "cudaMemcpy", 65536),
        (100, 20, "Memcpy HtoD (Pageable -> Device)", "cudaMemcpy", 65537),
        (200, 30, "Memcpy DtoH (Device -> Pinned)", "cudaMemcpy", 4),
        (300, 40, "Memcpy DtoD (Device -> Device)", "cudaMemcpy", 10**6),
        (400, 50, "Memcpy HtoD (Pinned -> Device)", "cudaMemcpyAsync", 10**6),
        (500, 60, "Memcpy DtoH (Device -> Pageable)", "cudaMemcpyAsync", 4 << 20),
        (600, 70, "Memset (Pinned)", "cudaMemset", 10**6),
        (700, 80, "Memset (Device)", "cudaMemset", 10**6),
        (800, 90, "Memset (Pinned)", "cudaMemsetAsync", 10**6),
    ]:
        trace.work("gpu_memset" if "Memset" in name else "gpu_memcpy", name, start, duration, call,
                   bytes=size)
    trace.span("cuda_runtime", "cudaStreamSynchronize", 900, 5)
    trace.span("cuda_runtime", "cudaDeviceSynchronize", 910, 7)
    trace.span("cuda_runtime", "cudaEventSynchronize", 920, 9)
    trace.span("user_annotation", "phase", 0, 150)
    trace.span("user_annotation", "phase", 150, 150)
    return trace.save(tmp_path / "transfers.json")


def test_each_rule_selects_its_own_cases(sonde, transfers):
    found = rows(sonde, ",".join(RULES[:4]), transfers)
    assert columns(found["memcpy_sync"], "Duration (ns)", "Src Kind", "Dst Kind", "API Name") == [
        (30 * US, "Device", "Pinned", "cudaMemcpy"), (20 * US, "Pageable", "Device", "cudaMemcpy")]
    assert columns(found["memcpy_async"], "Duration (ns)", "Bytes (MB)", "Stream ID") == [
        (60 * US, 4.194, 7)]
    assert columns(found["memset_sync"], "Duration (ns)", "Memory Kind") == [(70 * US, "Pinned")]
    assert columns(found["api_sync"], "Duration (ns)", "PID", "TID", "API Name") == [
        (7 * US, 100, 100, "cudaDeviceSynchronize"), (5 * US, 100, 100, "cudaStreamSynchronize")]


@pytest.mark.parametrize("arguments, durations", [
    ("rows=1", [30]), ("rows=0", [30, 20]), ("start=110us", [30]), ("end=200us", [20]),
    ("nvtx=phase", [20]), ("nvtx=phase/1", [30])])
def test_arguments_narrow_a_rule(sonde, transfers, arguments, durations):
    found = rows(sonde, f"memcpy_sync:{arguments}", transfers)
    assert [row["Duration (ns)"] / US for row in found] == durations


@pytest.mark.parametrize("rule, message", [
    ("gpu_gaps:gap=-1", "negative"), ("gpu_gaps:rows=x", "whole number"),
    ("gpu_time_util:chunks=0", "from 1 to"), ("gpu_time_util:threshold=101", "percentage"),
    ("api_sync:start=2s:end=1s", "after end"), ("api_sync:nvtx=absent", "no range 'absent'"),
    ("pal:over=sum", "kernel or active")])
def test_bad_arguments_are_refused(sonde, transfers, rule, message):
    assert message in sonde("analyze", "-r", rule, transfers, status=2).stderr


def test_published_time_utilisation(sonde, tmp_path):
    """The operations and the one row of a published run of nsys analyze."""
    trace = Trace()
    for start, duration in [(356419977, 576465), (357164672, 577585), (357800000, 2644050),
                            (360484139, 1008390)]:
        trace.kernel("k", (start - 356419977) / US, duration / US)
    found = rows(sonde, "cuda_gpu_time_util", trace.save(tmp_path / "t.json"))
    assert columns(found, "Row#", "In-Use (%)", "Duration (ns)", "Start (ns)") == [
        (1, 40.9, 169086, 356927235 - 356419977)]


@pytest.mark.parametrize("seed", range(4))
def test_idle_rules_agree_with_brute_force(sonde, tmp_path, seed):
    chance, trace, cover = random.Random(seed), Trace(), [0] * 600
    spans = [(chance.randrange(570), chance.randint(1, 25)) for _ in range(25)]
    for stream, (start, duration) in enumerate([(0, 1), (599, 1), *spans]):
        trace.kernel("k", start, duration, stream=stream)
        for time in range(start, start + duration):
            cover[time] += 1

    def runs(is_low, width):
        marks = "".join(".x"[is_low(cover[at:at + width])] for at in range(0, 600, width))
        starts = [at for at in range(len(marks)) if ("." + marks)[at:at + 2] == ".x"]
        return [(at * width, ((marks + ".").index(".", at) - at) * width) for at in starts]

    found = rows(sonde, "gpu_gaps:gap=3us,gpu_time_util", trace.save(tmp_path / "t.json"))
    assert sorted(columns(found["gpu_gaps"], "Start (ns)", "Duration (ns)")) == [
        (at * US, length * US) for at, length in runs(lambda part: not part[0], 1) if length > 3]
    assert sorted(columns(found["gpu_time_util"], "Start (ns)", "Duration (ns)", "In-Use (%)")) == [
        (at * US, length * US, pytest.approx(100 * sum(cover[at:at + length]) / length, abs=0.051))
        for at, length in runs(lambda part: sum(part) < 10, 20)]


def test_gaps_leave_out_overhead_and_follow_the_filter(sonde, tmp_path):
    trace = Trace()
    trace.kernel("k", 0, 1000)
    trace.span("overhead", "Activity Buffer Request", 601_000, 100_000)
    trace.kernel("k", 1_001_000, 1000)
    path = trace.save(tmp_path / "t.json")
    assert columns(rows(sonde, "gpu_gaps", path), "Start (ns)", "Duration (ns)") == [
        (1_000_000, 600_000_000)]
    found = rows(sonde, "gpu_gaps:gap=50", "--filter-time", "400ms/800ms", path)
    assert columns(found, "Start (ns)", "Duration (ns)") == [
        (400_000_000, 201_000_000), (701_000_000, 99_000_000)]


def test_skipped_differs_from_nothing_found(sonde, tmp_path):
    trace = Trace()
    trace.kernel("k", 0, 10)
    path = trace.save(tmp_path / "t.json")
    assert "Skipped memset_sync" in sonde("analyze", "-r", "memset_sync", path).stdout
    assert "Skipped" not in sonde("analyze", "-r", "api_sync", path).stdout


def test_copies_agree_with_the_database(sonde, shared):
    path = shared / "traces/nsys/saxpy-mpi-2022.2.sqlite"
    with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as database:
        expected = database.execute("SELECT end - start, start, streamId "
                                    "FROM CUPTI_ACTIVITY_KIND_MEMCPY ORDER BY 1 DESC").fetchall()
    found = rows(sonde, "cuda_memcpy_sync", path)
    assert columns(found, "Duration (ns)", "Start (ns)", "Stream ID") == expected
    assert sum(row["Duration (ns)"] for row in found) == 284_699_600
    assert ",".join(found[0]) == ("Duration (ns),Start (ns),Src Kind,Dst Kind,Bytes (MB),PID,"
                                  "Device ID,Context ID,Green Context ID,Stream ID,API Name")


def test_the_command_lines_of_msys(sonde, transfers, tmp_path):
    sonde("import", "-o", "report1.msys-rep", transfers)
    assert "cudaDeviceSynchronize" in sonde("analyze", "report1.msys-rep").stdout
    sonde("analyze", "-r", "musa_memcpy_async:rows=10:start=10ms,musa_gpu_gaps:rows=20",
          "report1.msys-rep")
    sonde("analyze", "--rule", "musa_memcpy_sync,musa_gpu_gaps", "--format", "csv", "--output", ".",
          "report1.msys-rep")
    assert (tmp_path / "report1_musa_memcpy_sync.csv").read_text().startswith("Duration(ns),")
    assert (tmp_path / "report1_musa_gpu_gaps.csv").exists()
    described = sonde("analyze", "--help-rules", "ALL").stdout
    for rule in RULES:
        assert f"musa_{rule}" in described and f"cuda_{rule}" in described
