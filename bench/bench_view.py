"""The viewer on 4 and 40 million events: what it costs must follow the screen, not the report."""

import gzip
import http.client
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import measure

ROUNDS = 5
REPEATS = {"4 million": 100, "40 million": 1000}
FRAME_MS = 16
ID_KEYS = ("correlation", "External id")
# Stands for the number of the repeat, which leads every time and id.
REPEAT = "@"


def one_repeat() -> tuple[bytes, bytes]:
    """The metadata and the timed events of a real trace that lasts under a second."""
    source = measure.SHARED / "traces/kineto-nvidia/a100-resnet-nccl.json.gz"
    events = json.loads(gzip.decompress(source.read_bytes()))["traceEvents"]
    timed = [event for event in events if event["ph"] != "M"]
    first_us = min(event["ts"] for event in timed)
    for event in timed:
        event["ts"] = f"{REPEAT}{event['ts'] - first_us:010.3f}"
        for holder, key in [(event, "id"), *((event.get("args", {}), key) for key in ID_KEYS)]:
            if key in holder:
                holder[key] = f"{REPEAT}{holder[key]:07}"
    text = json.dumps(timed, separators=(",", ":"))[1:-1] + ","
    metadata = json.dumps([event for event in events if event["ph"] == "M"])[1:-1]
    return metadata.encode(), re.sub(f'"({REPEAT}[0-9.]+)"', r"\1", text).encode()


def repeated_report(times: int) -> Path:
    """Imported through a pipe: as JSON, a thousand repeats would be 8 GB."""
    path = measure.WORK / f"view-x{times}.sonde"
    if path.exists() and path.stat().st_mtime > measure.SONDE.stat().st_mtime:
        return path
    metadata, timed = one_repeat()
    command = [str(measure.SONDE), "import", "--force-overwrite", "-o", str(path), "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as importer:
        assert importer.stdin
        importer.stdin.write(b'{"schemaVersion":1,"traceEvents":[')
        for repeat in range(1, times + 1):
            importer.stdin.write(timed.replace(REPEAT.encode(), str(repeat).encode()))
        importer.stdin.write(metadata + b"]}")
    if importer.returncode != 0:
        sys.exit("the import failed")
    return path


def browse(tour: str, report: Path) -> Any:
    script = measure.ROOT / "web/tests/measure.mjs"
    return json.loads(measure.run(["node", script, tour, report]).output)


def replay(report: Path, urls: list[str]) -> list[float]:
    """Time a tour's queries on a fresh server, with no browser competing for the cores."""
    command = ["timeout", "600", str(measure.SONDE), "view", "--no-open", str(report)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        address = urlsplit(server.stdout.readline().strip())
        connection = http.client.HTTPConnection(address.netloc)
        times = []
        for url in map(urlsplit, urls):
            start = time.perf_counter()
            connection.request("GET", f"{url.path}?{url.query}&{address.query}")
            response = connection.getresponse()
            response.read()
            times.append(1000 * (time.perf_counter() - start))
            assert response.status == 200
        server.terminate()
    return times


def main() -> None:
    measure.start("Viewer")
    os.environ.update(SONDE=str(measure.SONDE), CHROMIUM=shutil.which("chromium") or "chromium",
                      XDG_STATE_HOME=str(measure.WORK))
    reports = {size: repeated_report(times) for size, times in REPEATS.items()}
    tours = measure.interleave(
        {size: partial(browse, "move", report) for size, report in reports.items()}, ROUNDS)

    for figure, name in (("paint", "first paint"), ("zoom", "zoom"), ("pan", "pan")):
        small, large = (
            measure.show(f"{name}, {size} events",
                         [statistics.median(tour[figure]) for tour in tours[size]], "ms")
            for size in REPEATS)
        measure.target(f"{name}, 40 million over 4 million", large / small, 1.5)
    for size in REPEATS:
        queries = [ms for tour in tours[size] for ms in replay(reports[size], tour["urls"])]
        measure.show(f"viewport query, {size} events", queries, "ms")
        measure.target("viewport query, 95th percentile (ms)",
                       statistics.quantiles(queries, n=20)[-1], FRAME_MS)

    heavy = browse("work", reports["40 million"])
    for name, seconds in heavy["seconds"].items():
        measure.show(f"{name}, 40 million events", [seconds], "s")
    everything = [heavy, *tours["40 million"]]
    measure.target("browser's heap (MB)", max(tour["heap"] for tour in everything) / 1e6, 200)
    measure.target("server's peak (MiB)", max(tour["peak"] for tour in everything) / 1024, 512)
    measure.finish()


if __name__ == "__main__":
    main()
