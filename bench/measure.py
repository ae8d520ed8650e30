"""Interleaved timing of commands, and the verdicts that the benchmarks print."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("SONDE_BUILD", ROOT / "build")).resolve()
SONDE = BUILD / "bin" / "sonde"
SHARED = Path(os.environ.get("SONDE_SHARED", ROOT.parent / "shared"))
# Grown traces and built peers are kept here between runs.
WORK = Path(os.environ.get("SONDE_BENCH_DIR", Path(tempfile.gettempdir()) / "sonde-bench"))
MIB = 1 << 20

Command = Sequence[str | Path]
Result = TypeVar("Result")
missed: list[str] = []


@dataclass
class Run:
    seconds: float
    peak_mib: float
    output: str


def run(command: Command, stdin: int | None = None) -> Run:
    """Time one command. GNU time gives the peak, which wait4 would mix up with Python's own."""
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        done = subprocess.run(["/usr/bin/time", "-f", "%M", "-o", peak.name, *command],
                              stdin=stdin, capture_output=True, text=True, cwd=WORK)
        seconds = time.perf_counter() - start
        if done.returncode != 0:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
        return Run(seconds, int(peak.read().split()[-1]) / 1024, done.stdout)


def interleave(trials: Mapping[str, Callable[[], Result]], rounds: int) -> dict[str, list[Result]]:
    """Run every trial once per round, so that drift in the machine hits all alike."""
    results: dict[str, list[Result]] = {name: [] for name in trials}
    for _ in range(rounds):
        for name, trial in trials.items():
            results[name].append(trial())
    return results


def show(name: str, values: Sequence[float], unit: str) -> float:
    """Print the median and the spread, and return the median."""
    median = statistics.median(values)
    print(f"  {name:<52} {median:10.4g} {unit:<5} ({min(values):.4g} to {max(values):.4g})")
    return median


def target(name: str, value: float, limit: float) -> None:
    holds = value <= limit
    print(f"  {'ok  ' if holds else 'MISS'} {name:<47} {value:10.4g}       (at most {limit:g})")
    if not holds:
        missed.append(name)


def start(title: str) -> None:
    if not (SHARED / "tools").is_dir():
        print(f"{title}: skipped, no workloads at {SHARED}")
        sys.exit(0)
    WORK.mkdir(parents=True, exist_ok=True)
    print(title, flush=True)


def finish() -> None:
    sys.exit(1 if missed else 0)


def grown_trace(times: int) -> Path:
    """A real PyTorch trace repeated; each repeat is about 10 MB and 40,000 events."""
    path = WORK / f"resnet-x{times}.json"
    if not path.exists():
        draft = path.with_suffix(f".{os.getpid()}")
        run([sys.executable, SHARED / "tools/grow-trace", "--times", str(times), "-o", draft,
             SHARED / "traces/kineto-nvidia/a100-resnet-nccl.json.gz"])
        draft.rename(path)
    return path
