"""Shows what an import made of a trace, by reading the report's own JSON export."""

import json
import re
from types import SimpleNamespace

from harness import ROOT

HEADER = (ROOT / "src/core/report/event.h").read_text()


def enum(last):
    """The lower-case names of the enum in event.h that ends with `last`."""
    body = re.sub(r"//.*", "", HEADER[:HEADER.index(last)].rsplit("enum {", 1)[1])
    names = re.findall(r"SONDE_(?:KIND_|API_|ACTION_|FLAG_|ARG_)?(\w+)", body)
    return [name.lower() for name in names]


TYPES, KINDS, APIS, ACTIONS, FLAGS, MEANINGS = (
    enum(f"SONDE_{name}_COUNT") for name in ("TYPE", "KIND", "API", "ACTION", "FLAG", "ARG"))


def nanoseconds(microseconds):
    whole, _, fraction = str(microseconds).partition(".")
    return int(whole + fraction.ljust(3, "0"))


class Number(float):
    """A real that remembers its digits."""

    def __init__(self, text):
        self.text = text

    def __str__(self):
        return self.text


class Imported:
    def __init__(self, sonde, *paths, **options):
        sonde("import", "-f", "-o", "imported.sonde", *paths, **options)
        sonde("export", "-f", "true", "-o", "imported.export", "imported.sonde")
        document = json.loads((sonde.folder / "imported.export").read_text(), parse_float=Number)
        (sonde.folder / "imported.export").unlink()
        outline = document["sonde"]
        self.metadata = outline["metadata"]
        self.problems = {cause: each["count"] for cause, each in outline["problems"].items()}
        self.tracks = {track["id"]: SimpleNamespace(**{"properties": {}, **track})
                       for track in outline["tracks"]}
        self.events = sorted((self.read(raw) for raw in document["traceEvents"] if "sonde" in raw),
                             key=lambda event: (event.start, -event.duration, event.name))

    def read(self, raw):
        track, type_, kind, api, action, flags, *codes = raw["sonde"]
        args = list(zip(codes, raw.get("args", {}).items()))
        return SimpleNamespace(
            name=raw["name"], category=raw.get("cat", ""), start=nanoseconds(raw["ts"]),
            duration=nanoseconds(raw.get("dur", 0)), track=self.tracks[track], type=TYPES[type_],
            kind=KINDS[kind], api=APIS[api], action=ACTIONS[action],
            flags={name for bit, name in enumerate(FLAGS) if flags >> bit & 1},
            args={key: value for code, (key, value) in args if not code & 8},
            means={MEANINGS[code >> 4]: value for code, (_, value) in args if code >> 4})

    def where(self, **wanted):
        return [event for event in self.events
                if all(getattr(event, key) == value for key, value in wanted.items())]

    def one(self, **wanted):
        (event,) = self.where(**wanted)
        return event

    def work(self, kind):
        return [event for event in self.where(kind=kind, type="span")
                if "duplicate" not in event.flags]

    def above(self, event, role):
        track = event.track
        while track and track.role != role:
            track = self.tracks.get(track.parent)
        return track


def total(events):
    return sum(event.duration for event in events)
