"""The events of a report as objects, read through its Trace Event export."""

import json
from decimal import Decimal
from types import SimpleNamespace

# As in src/core/report/event.h.
KINDS = "other api os kernel copy memset graph collective sync range operator python frame overhead"
ACTIONS = ("none launch copy memset sync_device sync_stream sync_event record_event stream_wait "
           "allocate free setup lock unlock wait wake io sleep load_data communicate step")
FLAGS = "communication wait duplicate unfinished blocking failed contended async driver"


class Recording:
    def __init__(self, sonde, *command, **options):
        """Profiles a command."""
        self.path = sonde.folder / "recording.sonde"
        self.run = sonde("profile", "--force-overwrite", "-o", self.path, *command, **options)
        self.info = sonde.json("info", self.path)
        trace = json.loads(sonde("export", "-t", "json", "-o", "-", self.path).stdout,
                           parse_float=Decimal)
        self.tracks = {track["id"]: track for track in trace["sonde"]["tracks"]}
        self.events = sorted((self.read(event) for event in trace["traceEvents"]
                              if "sonde" in event), key=lambda event: event.start)

    def read(self, event):
        track, _, kind, _, action, flags = event["sonde"][:6]
        start = int(event["ts"] * 1000)
        return SimpleNamespace(
            name=event["name"], start=start, end=start + int(event.get("dur", 0) * 1000),
            is_span="dur" in event, args=event.get("args", {}), track=self.tracks[track],
            kind=KINDS.split()[kind], action=ACTIONS.split()[action],
            flags={name for bit, name in enumerate(FLAGS.split()) if flags >> bit & 1})

    def of_kind(self, *kinds):
        return [event for event in self.events if event.kind in kinds]

    def named(self, name):
        return [event for event in self.events if event.name == name]

    def parent(self, track):
        return self.tracks[track["parent"]]
