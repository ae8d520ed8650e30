"""Writes small Kineto-style traces whose answers can be worked out by hand. Times are in us."""

import json

US = 1000


class Trace:
    def __init__(self, rank=None, clock=lambda time: time, device="Made GPU"):
        self.rank, self.clock, self.device = rank, clock, device
        self.events = []
        self.correlation = 0

    def span(self, category, name, start, duration, pid=100, tid=100, **args):
        shown = round(self.clock(start), 3)
        self.events.append({"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid,
                            "ts": shown, "dur": round(self.clock(start + duration) - shown, 3),
                            "args": args})

    def step(self, number, start, duration):
        self.span("user_annotation", f"ProfilerStep#{number}", start, duration)

    def work(self, category, name, start, duration, call, at=None, stream=7, **args):
        """Device work, with the call that launches it at `at`, or else when it starts."""
        self.correlation += 1
        self.span("cuda_runtime", call, start if at is None else at, 0.5,
                  correlation=self.correlation)
        self.span(category, name, start, duration, pid=0, tid=stream, device=0, context=1,
                  stream=stream, correlation=self.correlation, **args)

    def kernel(self, name, start, duration, **options):
        self.work("kernel", name, start, duration, "cudaLaunchKernel", **options)

    def collective(self, start, duration, sequence=None, group="0", operation="allreduce"):
        args = {"Collective name": operation, "Process Group Name": group}
        if sequence is not None:
            args["Seq"] = sequence
        self.kernel("ncclDevKernel_Generic", start, duration, stream=20, **args)

    def save(self, path):
        top = {"schemaVersion": 1, "deviceProperties": [{"id": 0, "name": self.device}]}
        if self.rank is not None:
            top["distributedInfo"] = {"backend": "nccl", "rank": self.rank}
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps({**top, "traceEvents": self.events}))
        return path


def columns(rows, *titles):
    return [tuple(row[title] for title in titles) for row in rows]
