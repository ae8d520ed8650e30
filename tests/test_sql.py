"""sonde sql: its shortcuts must give what plain SQLite gives for the same rows."""

import json
import random
import re
import sqlite3

import pytest

from harness import ROOT, Sonde
from made_traces import Trace

COLUMNS = ("id INTEGER, kind TEXT, type TEXT, name TEXT, start_ns INTEGER, end_ns INTEGER, "
           "duration_ns INTEGER, track_id INTEGER, tid INTEGER, stream INTEGER, correlation")
JOINS = [
    "a.correlation = b.correlation", "a.name = b.name AND a.stream = b.stream", "a.id = b.id + 1",
    "b.start_ns BETWEEN a.start_ns AND a.end_ns", "b.start_ns = a.end_ns", "b.end_ns = a.start_ns",
    "b.start_ns >= a.start_ns AND b.end_ns <= a.end_ns AND a.tid = b.tid",
    "b.start_ns <= a.start_ns AND b.end_ns >= a.end_ns",
    "b.start_ns < a.end_ns AND b.end_ns > a.start_ns AND b.kind = 'kernel'",
    "b.end_ns > a.end_ns + 0.5", "b.duration_ns BETWEEN a.duration_ns AND a.duration_ns + 1000",
    "b.correlation = a.correlation OR b.start_ns = a.start_ns",
    "b.name = upper(a.name) COLLATE NOCASE", "b.stream = a.stream || ''",
]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Runs the program beside a seeded trace, whose times often coincide."""
    sonde = Sonde(tmp_path_factory.mktemp("sql"))
    chance, trace = random.Random(3), Trace()
    for _ in range(120):
        start, duration = chance.randrange(200), chance.choice([0, 1, 2, 8, 9, 64, 150])
        trace.kernel(f"k{chance.randrange(9)}", start, duration, stream=chance.randrange(3))
        trace.span("cpu_op", "op", chance.randrange(200), duration, tid=chance.randrange(100, 103))
    trace.span("cpu_op", "=cmd()", 0, 1, dims=[[2, 3]], big=2**64 - 1, digits="007", real=0.25)
    sonde("import", "-o", "a.sonde", trace.save(sonde.folder / "a.json"))
    return sonde


def ask(sonde, query):
    return [tuple(None if cell == "" else cell for cell in row.values())
            for row in sonde.json("sql", "a.sonde", query)]


@pytest.fixture(scope="module")
def plain(made):
    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE events ({COLUMNS})")
    names = [column.split()[0] for column in COLUMNS.split(", ")]
    database.executemany(f"INSERT INTO events VALUES ({', '.join('?' * len(names))})",
                         ask(made, f"SELECT {', '.join(names)} FROM events"))
    return database


def test_filters_agree_with_plain_sqlite(made, plain):
    chance = random.Random(5)
    times = [0, 64000, 100000, 100000.5, 1e5, "'100000'", "NULL", "'late'", 2**63 - 1, -2**63]
    values = {"start_ns": times, "end_ns": times, "kind": ["'kernel'", "'KERNEL'", "'api'", 3],
              "type": ["'span'", "'none'"], "stream": [1, "'1'", 1.0, 9], "tid": [100, 101],
              "track_id": [3, 4, 99], "id": [1, "'1'", 1.5, -1, 2**60], "correlation": [7, "'7'"]}

    def condition():
        column = chance.choice([*values, "start_ns", "end_ns"])
        operation = chance.choice(["=", "=", "<", "<=", ">", ">=", "IN"])
        chosen = chance.choices(values[column], k=6 if operation == "IN" else 1)
        return f"{column} {operation} ({', '.join(map(str, chosen))})"

    conditions = [" AND ".join(condition() for _ in range(chance.randint(1, 2)))
                  for _ in range(400)] + ["start_ns <= 50000 AND end_ns >= 100000"]
    query = " UNION ALL ".join(f"SELECT count(*), sum(id) FROM events WHERE {each}"
                               for each in conditions)
    assert dict(zip(conditions, ask(made, query))) == dict(zip(conditions, plain.execute(query)))


@pytest.mark.parametrize("condition", JOINS)
def test_joins_agree_with_plain_sqlite(made, plain, condition):
    for query in (f"SELECT count(*), sum(a.id * b.id) FROM events a JOIN events b ON {condition}",
                  f"SELECT count(*), sum(b.id) FROM events a LEFT JOIN events b ON {condition}",
                  f"SELECT sum((SELECT count(*) FROM events b WHERE {condition})) FROM events a"):
        expected = plain.execute(query).fetchall()
        assert ask(made, query) == expected and expected[0][0] > 0


def test_joins_over_many_events_finish(sonde, tmp_path):
    """A quadratic join would take a billion steps, and meet the harness's timeout."""
    count, trace = 30000, Trace()
    for number in range(count):
        trace.kernel("k", 10 * number + 1, 2)
        trace.span("cpu_op", "op", 10 * number, 5)
    sonde("import", "-o", "a.sonde", trace.save(tmp_path / "a.json"))
    inside = "ON c.tid = o.tid AND c.start_ns >= o.start_ns AND c.end_ns <= o.end_ns"
    for join in ("kernels JOIN api_calls USING (process_id, correlation)",
                 "kernels k JOIN args ON event_id = k.id AND key = 'stream'",
                 f"operators o CROSS JOIN api_calls c {inside}",
                 f"api_calls c CROSS JOIN operators o {inside}"):
        assert ask(sonde, f"SELECT count(*) FROM {join}") == [(count,)]


def test_arguments_keep_their_types(made):
    assert dict(ask(made, "SELECT key, args.value FROM args JOIN events e ON e.id = event_id "
                    "WHERE name = '=cmd()'")) == {
        "dims": "[[2,3]]", "big": str(2**64 - 1), "digits": "007", "real": 0.25}
    assert ask(made, "SELECT args ->> '$.dims[0][1]' FROM events WHERE name = '=cmd()'") == [(3,)]
    assert ask(made, "SELECT count(*) FROM args a JOIN args b ON a.value = b.value "
               "WHERE a.meaning = 'correlation' AND b.meaning = 'correlation'") == [(4 * 120,)]


def test_output(made):
    assert made.json("sql", "a.sonde", "SELECT 1 AS a, 2 AS a") == [{"a": 1, "a:2": 2}]
    assert made.json("sql", "a.sonde", "SELECT * FROM samples") == []
    (made.folder / "query").write_text("-- Names\nSELECT name FROM events WHERE name < 'A';\n")
    made("sql", "-q", "query", "-o", "names.csv", "a.sonde")
    assert (made.folder / "names.csv").read_text() == "name\n'=cmd()\n"


@pytest.mark.parametrize("query, message", [
    ("DELETE FROM tracks RETURNING id", "read-only"), ("ATTACH 'made.db' AS x", "read-only"),
    ("VACUUM INTO 'made.db'", "read-only"), ("PRAGMA writable_schema = 1", "read-only"),
    ("SELECT load_extension('x')", "not authorized"), ("SELECT 1; SELECT 2", "more than one"),
    ("SELECT nothing_ FROM events", "no such column: nothing_; see"), (" ", "empty"),
    ("SELECT json(name) FROM events", "malformed JSON"), ("a.json", "a file and then a query")])
def test_refusals(made, query, message):
    before = set(made.folder.iterdir())
    assert message in made("sql", "-o", "out.csv", "a.sonde", query, status=2).stderr
    assert set(made.folder.iterdir()) == before


def test_the_manual_covers_the_schema_and_its_queries_run(sonde, shared):
    manual = (ROOT / "docs/sql.md").read_text()
    schema = json.loads(sonde("sql", "--schema", "-f", "json").stdout)
    assert all(row["Meaning"] for row in schema)
    assert [row for row in schema if f"`{row['Table']}`" not in manual] == []
    queries = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
    sonde("import", "-o", "a.sonde", shared / "traces/kineto-nvidia/a100-resnet-nccl.json.gz")
    assert queries and all(ask(sonde, query) for query in queries)
