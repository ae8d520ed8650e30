"""Ascend's kernel tables, as the profiler and as spreadsheets save them."""

import csv
import io
import shutil

import pytest

HEADER = ["Device_id", "Stream ID", "Op Name", "Task Type", "Task Start Time(us)",
          "Task Duration(us)", "Input Shapes", "aic_mac_ratio"]
ROWS = [["1", "2", "Conv, 3x3", "AI_CORE", "1736408883704643.212\t", "2.780", '"32,128"', "0.519"],
        ["1", "2", "Add", "AI_VECTOR_CORE", "1736408883704801.156\t", "1234.5", "N/A", "N/A"],
        ["1", "N/A", "hcom_allReduce__5_7_1", "HCCL", "1736408883709000.001\t", "9", "N/A", "N/A"]]
CLEAN = [("Conv, 3x3", "kernel", 1, 0, 2780, "32,128", 0.519),
         ("Add", "kernel", 1, 157944, 1234500, "", ""),
         ("hcom_allReduce__5_7_1", "collective", 1, 4356789, 9000, "", "")]
QUERY = "SELECT name, kind, device, start_ns, duration_ns, shapes, cube_mac FROM events ORDER BY 4"
START, DURATION, RATIO = 4, 5, 7


def sheet(rows=ROWS, header=HEADER, **options):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **options}).writerows([header, *rows])
    return text.getvalue()


def changed(change, *columns):
    return [[change(cell) if i in columns else cell for i, cell in enumerate(row)] for row in ROWS]


def comma(cell):
    return cell.replace(".", ",")


def grouped(cell):
    whole, point, rest = cell.partition(".")
    return f"{int(whole):,}{point}{rest}"


FORMS = {
    "clean": sheet(),
    "crlf and a byte order mark": "\ufeff" + sheet(lineterminator="\r\n"),
    "cr": sheet(lineterminator="\r"),
    "no last line end": sheet().rstrip(),
    "tabs": sheet(delimiter="\t"),
    "all quoted": sheet(quoting=csv.QUOTE_ALL),
    "decimal commas": sheet(changed(comma, START, DURATION, RATIO), delimiter=";"),
    "decimal commas, start kept as text": sheet(changed(comma, DURATION, RATIO), delimiter=";"),
    "quoted decimal commas": sheet(changed(comma, START, DURATION, RATIO)),
    "grouped digits": sheet(changed(grouped, START, DURATION)),
    "title and empty rows": "sep=,\nKernels, run 2\n\n" + sheet([ROWS[0], [""] * 8, [], *ROWS[1:]]),
    "upper case": sheet(header=[title.upper().replace("_", " ") for title in HEADER]),
    "padded": sheet(changed(" {}\u00a0".format, *range(8))),
    "header repeated": sheet([ROWS[0], HEADER, *ROWS[1:]]),
    "columns reversed": sheet([row[::-1] for row in ROWS], HEADER[::-1]),
}


def read(sonde, text, status=0):
    (sonde.folder / "table").write_bytes(text.encode())
    return sonde("sql", "-f", "json", "table", QUERY, status=status)


@pytest.mark.parametrize("form", FORMS)
def test_saved_forms_give_the_clean_result(sonde, form):
    assert read(sonde, FORMS[form]).stderr == ""
    assert [tuple(row.values()) for row in sonde.json("sql", "table", QUERY)] == CLEAN


@pytest.mark.parametrize("text, status, message", [
    (sheet(changed(lambda _: "1.73641E+15", START)), 0, "start times were rounded"),
    (sheet() + "Total,,,,,1246.28,,\n", 0, "the first at line 5"),
    (sheet()[:-9], 0, "ends within a row"),
    (sheet(changed(lambda _: "#DIV/0!", DURATION)), 2, "line 2: the duration '#DIV/0!'"),
    (sheet(changed(lambda _: "-1", DURATION)), 2, "line 2: the duration '-1'"),
    (sheet(changed(lambda _: "1,250", DURATION), delimiter=";"), 2, "decimals or grouped"),
    (sheet().replace("2.780", "2,780"), 2, "line 2: the row has more cells"),
    ("Device_id,Stream ID,Task ID,OP Type,Task Type,Op Name\n", 2, "no column 'Task Start Time"),
    ("Name,Age\nAda,36\n", 2, "not in a format"),
], ids=range(9))
def test_spoiled_forms_name_the_cause(sonde, text, status, message):
    assert message in read(sonde, text, status).stderr


def test_a_quote_that_is_never_closed_meets_a_limit(sonde):
    assert "more than 16 MiB" in read(sonde, sheet() + '"' + "x\n" * (9 << 20), 2).stderr


@pytest.mark.parametrize("timeline, table", [
    ("torch-npu-trace_view.json.gz", "torch-npu-kernel_details.csv"),
    ("msprof-matmul-timeline.json", "msprof-matmul-op_summary.csv")])
def test_a_folder_has_each_kernel_once_with_its_ratios(sonde, shared, tmp_path, timeline, table):
    folder = tmp_path / "ASCEND_PROFILER_OUTPUT"
    folder.mkdir()
    for name in timeline, table:
        shutil.copy(shared / "traces/ascend" / name, folder)
    query = ("SELECT name, cube_mac, vector_vec, shapes FROM events WHERE kind = 'kernel' "
             "ORDER BY start_ns")
    assert sonde.json("sql", folder, query) == sonde.json("sql", folder / table, query)


def test_counts_may_have_been_through_a_data_frame(sonde, tmp_path):
    (tmp_path / "k.csv").write_text("Name,Start Time(us),Duration(us),Block Dim\nk,1.0,2.5,32.0\n")
    assert [row["GrdX"] for row in sonde.stats("gpu_trace", "k.csv")] == [32]
