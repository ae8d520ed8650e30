"""sonde analyze: its predictions against fixed programs, and its cost against importing."""

import json
import os
import statistics
from functools import partial
from pathlib import Path
from typing import Any

import measure
from bench_view import repeated_report
from measure import BUILD, SONDE, WORK, run

ROUNDS = 5
NOISE = 1.05
EXAMPLES = [
    ("launch_bound", "host_bound", "launches=free"),
    ("blocking_copies", "blocking_copy", "copies=free"),
    ("slow_input", "input_pipeline", "input=prefetched"),
    ("lock_contention", "lock_contention", "locks=free"),
]
Tables = dict[str, list[dict[str, Any]]]


def diagnose(name: str, change: str, *options: str) -> Tables:
    report = WORK / "analyze-example.sonde"
    run([SONDE, "profile", "--force-overwrite", "-o", report, BUILD / "examples" / name, *options])
    tables: Tables = json.loads(
        run([SONDE, "analyze", "-f", "json", "-r", "findings", "--what-if", change, report]).output)
    return tables


def milliseconds(runs: list[Tables], column: str) -> list[float]:
    return [tables["what_if"][0][column] / 1e6 for tables in runs]


def predictions(name: str, rule: str, change: str) -> None:
    trials = {"before": partial(diagnose, name, change),
              "after": partial(diagnose, name, change, "--fixed")}
    measure.interleave(trials, 1)  # PoCL compiles on first use.
    runs = measure.interleave(trials, ROUNDS)
    before, after = runs["before"], runs["after"]
    print(f"{name}: {rule}, --what-if {change}")
    misses = [not tables["findings"] or tables["findings"][0]["Rule"] != rule for tables in before]
    leftovers = [any(row["Rule"] == rule for row in tables["findings"]) for tables in after]
    measure.target("share of runs with another top finding", statistics.mean(misses), 0)
    measure.target("share of fixed runs that keep it", statistics.mean(leftovers), 0)
    bounds = [sum(row["Recoverable (ns)"] / 1e6 for row in tables["findings"]
                  if row["Rule"] == rule)
              for tables in before]
    steady = measure.show("steady state", milliseconds(before, "Steady (ns)"), "ms")
    fixed = measure.show("steady state, fixed", milliseconds(after, "Steady (ns)"), "ms")
    predicted = measure.show("predicted", milliseconds(before, "Predicted Steady (ns)"), "ms")
    bound = measure.show("recoverable", bounds, "ms")
    measure.target("gain / recoverable", (steady - fixed) / bound if bound else float("inf"), NOISE)
    measure.target("error of the predicted steady state", abs(predicted / fixed - 1), 0.2)
    whole = [statistics.median(milliseconds(tables, column))
             for tables, column in ((before, "Predicted Run (ns)"), (after, "Run (ns)"))]
    measure.target("error of the predicted run", abs(whole[0] / whole[1] - 1), 0.2)


def import_trace(trace: Path, report: Path) -> measure.Run:
    return run([SONDE, "import", "--force-overwrite", "-o", report, trace])


def cost() -> None:
    print("The 1 GB trace")
    trace, report = measure.grown_trace(100), WORK / "analyze-x100.sonde"
    runs = measure.interleave({"import": partial(import_trace, trace, report),
                               "analyze": partial(run, [SONDE, "analyze", report])}, ROUNDS)
    seconds = {name: measure.show(name, [each.seconds for each in done], "s")
               for name, done in runs.items()}
    measure.show("analyze, peak memory", [each.peak_mib for each in runs["analyze"]], "MiB")
    measure.target("analyze / import", seconds["analyze"] / seconds["import"], 1)

    print("Ten times that")
    reports = {"small": repeated_report(100), "large": repeated_report(1000)}
    runs = measure.interleave({name: partial(run, [SONDE, "analyze", path])
                               for name, path in reports.items()}, 3)
    small = statistics.median(each.seconds for each in runs["small"])
    large_seconds = measure.show("analyze", [each.seconds for each in runs["large"]], "s")
    measure.target("time per event, against a tenth of it", large_seconds / small / 10, 1.3)
    measure.target("peak memory (MiB)", max(each.peak_mib for each in runs["large"]), 512)


def main() -> None:
    measure.start("sonde analyze")
    os.environ["POCL_MAX_PTHREAD_COUNT"] = "1"
    for example in EXAMPLES:
        predictions(*example)
    cost()
    measure.finish()


if __name__ == "__main__":
    main()
