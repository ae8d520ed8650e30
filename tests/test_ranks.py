"""Collectives across ranks: made jobs with known answers, and a real one on gloo."""

import json
import os
import random
import subprocess

import pytest

from harness import ROOT
from made_traces import US, Trace, columns

TRANSFER = 100


def job(folder, host=lambda rank, step: 100, device=lambda rank, step: 500, ranks=3, steps=8,
        clocks=None, numbered=True, first_steps=None):
    """In each step a rank prepares on the host, computes, and joins one all-reduce."""
    traces = [Trace(rank, (clocks or {}).get(rank, lambda time: time)) for rank in range(ranks)]
    now = 0
    for step in range(steps):
        times = [(host(rank, step), device(rank, step)) for rank in range(ranks)]
        end = now + max(map(sum, times)) + TRANSFER
        for trace, (prepare, compute) in zip(traces, times):
            if step < (first_steps or {}).get(trace.rank, 0):
                continue
            trace.step(step, now, end - now)
            trace.span("user_annotation", "prepare", now, prepare)
            trace.kernel("gemm", now + prepare, compute)
            arrival = now + prepare + compute
            trace.collective(arrival, end - arrival, step if numbered else None)
        now = end
    for trace in traces:
        trace.save(folder / f"rank{trace.rank}.json")
    return folder


def test_a_comparison_says_that_a_rank_became_late(sonde, tmp_path):
    runs = job(tmp_path / "before"), job(tmp_path / "after", host=late(1, 900))
    rows = sonde.json("diff", "-r", "confounds", *runs)
    assert ("slow_rank", "none", "rank 1") in columns(rows, "Name", "Before", "After")


def late(late_rank, by, usual=100):
    return lambda rank, step: usual + by * (rank == late_rank)


def ranks_of(sonde, *arguments):
    return sonde.json("analyze", "-r", "ranks", *arguments)


def slow_ranks(sonde, *arguments):
    return [row for row in sonde.json("analyze", *arguments)["findings"]
            if row["Rule"] == "slow_rank"]


@pytest.mark.parametrize("numbered", [True, False])
@pytest.mark.parametrize("shift", [0, 250, -5_000_000])
def test_waiting_and_transfer_by_hand(sonde, tmp_path, numbered, shift):
    folder = job(tmp_path / "job", host=late(2, 400), numbered=numbered,
                 clocks={1: lambda time: time + 10**7 + shift, 0: lambda time: time + 10**7,
                         2: lambda time: time + 10**7})
    rows = ranks_of(sonde, folder)
    assert columns(rows, "Rank", "Waiting (ns)", "Transfer (ns)", "Times Last",
                   "Delay Caused (ns)", "Clock Offset (ns)") == [
        (0, 3200 * US, 800 * US, 0, 0, 0),
        (1, 3200 * US, 800 * US, 0, 0, shift * US),
        (2, 0, 800 * US, 8, 3200 * US, 0)]
    assert rows[2]["Cause"] == "its host spent 3.20 ms more than the other ranks in prepare"


def test_collectives_name_the_last_rank(sonde, tmp_path):
    folder = job(tmp_path / "job", host=lambda rank, step: 100 + 600 * ((rank, step) == (1, 5)))
    row = sonde.json("analyze", "-r", "collectives", folder)[0]
    assert columns([row], "Sequence", "Late Rank", "Ranks", "Skew (ns)", "Waiting (ns)",
                   "Transfer (ns)") == [(5, 1, 3, 600 * US, 400 * US, TRANSFER * US)]


def test_a_slow_device_is_not_blamed_on_the_host(sonde, tmp_path):
    finding, = slow_ranks(sonde, job(tmp_path / "job", device=late(1, 300, usual=500)))
    assert "rank 1" in (finding["Where"] + finding["Summary"]).lower()
    assert "its device spent 2.40 ms more" in finding["Summary"] and "gemm" in finding["Summary"]


@pytest.mark.parametrize("ranks", [2, 8])
def test_a_balanced_job_blames_nobody(sonde, tmp_path, ranks):
    chance = random.Random(ranks)
    folder = job(tmp_path / "job", host=lambda rank, step: chance.randint(100, 400), ranks=ranks,
                 steps=30, clocks={1: lambda time: time + 12345})
    assert slow_ranks(sonde, folder) == []
    assert all(row["Waiting (ns)"] > 0 and not row["Cause"] for row in ranks_of(sonde, folder))


@pytest.mark.parametrize("scatter, blamed", [(0, True), (40, False)])
def test_a_small_diffuse_delay_needs_a_quiet_machine(sonde, tmp_path, scatter, blamed):
    for rank in (0, 1):
        trace = Trace(rank)
        for step in range(9):
            work = 700 + 150 * rank
            trace.step(step, 1000 * step, 1000)
            trace.span("cpu_op", "aten::mm", 1000 * step, work)
            trace.span("user_annotation", "gloo:all_reduce", 1000 * step + work,
                       950 - work + rank * scatter * (step % 3 - 1), tid=101)
        trace.save(tmp_path / "job" / f"{rank}.json")
    assert bool(ranks_of(sonde, tmp_path / "job")[1]["Cause"]) == blamed


def test_a_drifting_clock_is_followed(sonde, tmp_path):
    folder = job(tmp_path / "job", device=lambda rank, step: 100_000, ranks=2, steps=200,
                 clocks={1: lambda time: time * (1 + 50e-6)})
    assert all(row["Waiting (ns)"] < 200 * 10 * US for row in ranks_of(sonde, folder))


def test_order_counts_from_a_step_that_all_ranks_have(sonde, tmp_path):
    folder = job(tmp_path / "job", host=late(0, 400), ranks=2, numbered=False, first_steps={1: 3})
    assert columns(ranks_of(sonde, folder), "Collectives", "Waiting (ns)", "Clock Offset (ns)") == [
        (5, 0, 0), (5, 2000 * US, 0)]


def test_clocks_align_through_other_communicators(sonde, tmp_path):
    """Rank 1 shares no collective with rank 0, only with rank 2."""
    for rank, groups in enumerate(["a", "b", "ab"]):
        trace = Trace(rank, lambda time: time + 7000 * rank)
        for sequence in range(4):
            for group in groups:
                trace.collective(1000 * sequence + 500 * (group == "b"), 100, sequence, group)
        trace.save(tmp_path / "job" / f"{rank}.json")
    assert columns(ranks_of(sonde, tmp_path / "job"), "Clock Offset (ns)", "Waiting (ns)") == [
        (0, 0), (7000 * US, 0), (14000 * US, 0)]


def test_filters_pick_among_matched_collectives(sonde, tmp_path):
    folder = job(tmp_path / "job", host=late(2, 400), numbered=False,
                 clocks={1: lambda time: time + 50_000})
    rows = ranks_of(sonde, "--filter-time", "2200us/4400us", "--rank", "1", folder)
    assert columns(rows, "Rank", "Collectives", "Waiting (ns)") == [(1, 2, 800 * US)]


def test_a_wait_for_gloo_does_not_hide_untraced_work(sonde, tmp_path):
    """Both main threads are outside any span equally long: one works, and the other waits."""
    for rank in (0, 1):
        trace = Trace(rank)
        for end in range(1000, 6000, 1000):
            arrival = end - (100 if rank else 980)
            trace.span("cpu_op", "c10d::allreduce_", arrival - 10, 10)
            trace.span("user_annotation", "gloo:all_reduce", arrival, end - arrival, tid=101)
        trace.save(tmp_path / "job" / f"{rank}.json")
    assert "outside any traced call" in ranks_of(sonde, tmp_path / "job")[1]["Cause"]


@pytest.fixture(scope="module")
def gloo(tmp_path_factory, conda_rig):
    folder = tmp_path_factory.mktemp("gloo")
    for place in ("in_loader", "in_range", "untraced"):
        (folder / place).mkdir()
    command = [conda_rig("pytorch-cpu") / "bin/python", ROOT / "tests/subjects/gloo_job.py"]
    ranks = [subprocess.Popen([*command, str(rank), folder],
                              env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"}) for rank in (0, 1)]
    try:
        assert [rank.wait(timeout=300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    return folder


def test_a_real_job_with_a_delayed_rank(sonde, gloo, tmp_path):
    for place, cause in [("in_loader", "loading data"), ("in_range", "in augment"),
                         ("untraced", "outside any traced call")]:
        finding, = slow_ranks(sonde, gloo / place)
        assert "rank 1" in (finding["Where"] + finding["Summary"]).lower()
        assert cause in finding["Summary"]

    shift = -3_000_000_000
    trace = json.loads((gloo / "in_range/rank1.json").read_text())
    trace["baseTimeNanoseconds"] += shift
    (tmp_path / "shifted.json").write_text(json.dumps(trace))
    shifted = (gloo / "in_range/rank0.json", tmp_path / "shifted.json")
    assert "in augment" in slow_ranks(sonde, *shifted)[0]["Summary"]
    rank = ranks_of(sonde, *shifted)[1]
    as_recorded = ranks_of(sonde, gloo / "in_range")[1]
    assert rank["Clock Offset (ns)"] - as_recorded["Clock Offset (ns)"] == pytest.approx(
        shift, abs=2 * rank["Clock Error (ns)"] + 2)
