"""Import against simdjson, which only parses: time, memory, size, and cost on awkward traces."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import measure
from measure import MIB, SHARED, SONDE, WORK, Command, Run

ROUNDS = int(os.environ.get("SONDE_BENCH_ROUNDS", "5"))
REPORT = WORK / "import.sonde"
PIPED_COPIES = 10
SMALL, LARGE = 250_000, 1_000_000


def made_once(path: Path, command: Command) -> Path:
    """Keep what `command` prints."""
    if not path.exists():
        draft = path.with_suffix(f".{os.getpid()}")
        with draft.open("wb") as out:
            subprocess.run(command, stdout=out, check=True)
        draft.rename(path)
    return path


def build_baseline() -> Path:
    program = WORK / "simdjson_floor"
    if not program.exists():
        measure.run(["g++", "-O3", "-march=native", "-DNDEBUG", "-std=c++17", "-o", program,
                     SHARED / "tools/peers/simdjson_floor.cpp", "-lsimdjson"])
    return program


def importing(trace: Path | str, report: Path = REPORT) -> Command:
    return [SONDE, "import", "--force-overwrite", "-o", report, trace]


def timed(commands: dict[str, Command], rounds: int) -> tuple[dict[str, float], dict[str, Run]]:
    """The median seconds of each command, and its run with the highest peak."""
    runs = measure.interleave({name: partial(measure.run, command)
                               for name, command in commands.items()}, rounds)
    return ({name: measure.show(name, [run.seconds for run in runs[name]], "s") for name in runs},
            {name: max(runs[name], key=lambda run: run.peak_mib) for name in runs})


def check_totals(baseline: Run, stats: Run) -> None:
    rows = [line.split("\t") for line in baseline.output.splitlines()]
    if {name: (int(count), int(total)) for count, total, name in rows} != {
            row["Name"]: (row["Instances"], row["Total Time (ns)"])
            for row in json.loads(stats.output)}:
        sys.exit("the kernel totals differ from the baseline's")


def bench_grown(times: int) -> float:
    """Returns the import's peak memory. The targets are for 1 GB."""
    trace = measure.grown_trace(times)
    print(f" {trace.stat().st_size / 1e6:,.0f} MB of PyTorch trace")
    packed = made_once(trace.with_suffix(".json.gz"), ["gzip", "-c", trace])
    seconds, peaks = timed({
        "simdjson": [build_baseline(), "--stream", trace],
        "import": importing(trace),
        "import from gzip": importing(packed),
        "stats": [SONDE, "stats", "-r", "gpu_kern_sum", "-f", "json", REPORT],
    }, ROUNDS)
    check_totals(peaks["simdjson"], peaks["stats"])
    peak = max(peaks["import"].peak_mib, peaks["import from gzip"].peak_mib)
    if times == 100:
        zstd = made_once(trace.with_suffix(".json.zst"), ["zstd", "-3", "-c", trace])
        for name, limit in (("import", 1.0), ("import from gzip", 1.5), ("stats", 0.1)):
            measure.target(f"{name} / simdjson", seconds[name] / seconds["simdjson"], limit)
        measure.target("import peak (MiB)", peak, 256)
        measure.target("stats peak (MiB)", peaks["stats"].peak_mib, 64)
        measure.target("report size / zstd -3", REPORT.stat().st_size / zstd.stat().st_size, 1)
    return peak


def pour(trace: Path, pipe: int) -> None:
    """Write the trace's events ten times over, as one trace."""
    with trace.open("rb") as source, open(pipe, "wb", buffering=0) as out:
        first = source.read(MIB).index(b"[\n  {\n    \"ph\"") + 1
        tail_start = source.seek(-MIB, os.SEEK_END)
        last = tail_start + source.read().rindex(b"\n  ],")
        for copy in range(PIPED_COPIES):
            at = first if copy else 0
            end = last if copy < PIPED_COPIES - 1 else tail_start + MIB
            out.write(b"," if copy else b"")
            while at < end:
                at += os.sendfile(pipe, source.fileno(), at, end - at)


def bench_pipe(peak_at_1_gb: float) -> None:
    print(" 10 GB through a pipe")
    report = WORK / "piped.sonde"
    reading, writing = os.pipe()
    threading.Thread(target=pour, args=(measure.grown_trace(100), writing), daemon=True).start()
    run = measure.run(importing("-", report), stdin=reading)
    os.close(reading)
    piped, single = (json.loads(measure.run([SONDE, "info", "-f", "json", path]).output)
                     for path in (report, REPORT))
    report.unlink()
    if piped["warnings"] or piped["events"] != PIPED_COPIES * single["events"]:
        sys.exit("the piped trace was not read whole")
    measure.show("import", [run.seconds], "s")
    measure.show("peak at 1 GB", [peak_at_1_gb], "MiB")
    measure.target("peak at 10 GB (MiB)", run.peak_mib, 2 * 256)


def span(category: str, name: str, pid: int, tid: int, index: int) -> str:
    return (f'{{"ph":"X","cat":"{category}","name":"{name}","pid":{pid},"tid":{tid},'
            f'"ts":{1000 + 10 * index}.{index % 997:03},"dur":{1 + index % 7}.5,'
            f'"args":{{"External id":{index},"correlation":{index}}}}}')


def distinct_names(count: int) -> Iterator[str]:
    return (span("kernel", f"kernel_{i}", 0, 7, i) for i in range(count))


def many_tracks(count: int) -> Iterator[str]:
    return (span("cpu_op", f"op_{i % 3}", 900, i % (count // 100), i) for i in range(count))


def reverse_order(count: int) -> Iterator[str]:
    return (span("kernel", f"kernel_{i % 50}", 0, 7, i) for i in reversed(range(count)))


def operators_first(count: int) -> Iterator[str]:
    yield from (span("cpu_op", f"op_{i % 50}", 900, 900, i) for i in range(count // 2))
    yield from (span("kernel", f"kernel_{i % 50}", 0, 7, i) for i in range(count // 2))


def begins_and_ends(count: int) -> Iterator[str]:
    return (f'{{"ph":"{"BE"[i % 2]}","name":"f{i // 2 % 50}","pid":1,"tid":{i // 2 % 8},'
            f'"ts":{i + 1}}}' for i in range(count))


def bench_awkward(events: Callable[[int], Iterator[str]]) -> None:
    """Four times the events would cost sixteen times as much if the cost were quadratic."""
    title = events.__name__.replace("_", " ")
    commands: dict[str, Command] = {}
    for count in (SMALL, LARGE):
        path = WORK / f"{events.__name__}-{count}.json"
        if not path.exists():
            path.write_text("[" + ",\n".join(events(count)) + "]")
        commands[f"{title}, {count:,} events"] = importing(path)
    seconds, peaks = timed(commands, ROUNDS)
    small, large = seconds.values()
    measure.target(f"{title}: cost per event, large / small", large / LARGE / (small / SMALL), 1.5)
    measure.target(f"{title}: peak (MiB)", max(run.peak_mib for run in peaks.values()), 256)


def main() -> None:
    measure.start("Import")
    bench_grown(10)
    bench_pipe(bench_grown(100))
    print(" Awkward traces")
    for events in (distinct_names, many_tracks, reverse_order, operators_first, begins_and_ends):
        bench_awkward(events)
    measure.finish()


if __name__ == "__main__":
    main()
