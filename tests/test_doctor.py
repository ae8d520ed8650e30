"""sonde doctor reports what it finds, and not what ought to be there."""

import json
import shutil
import subprocess

from harness import BUILD, PROGRAM, tool


def statuses(rows, check):
    return [row["Status"] for row in rows if row["Check"] == check]


def test_a_working_machine(sonde, tmp_path):
    (tmp_path / "msys").write_text("#!/bin/sh\n")
    (tmp_path / "msys").chmod(0o755)
    rows = sonde.json("doctor", env={"PATH": str(tmp_path), "POCL_DEVICES": "pthread basic",
                                     "OCL_ICD_VENDORS": "pocl.icd"})
    for check in "osrt", "nvtx", "clock", "scratch", "msys":
        assert statuses(rows, check) == ["ok"]
    assert statuses(rows, "nsys") == ["missing"]
    assert statuses(rows, "opencl") == ["ok", "ok", "note"]
    assert any("not been run on GPU hardware" in row["Detail"] for row in rows)
    assert all(row["Fix"] for row in rows if row["Status"] == "missing")


def test_no_opencl_device_is_not_a_fault(sonde, tmp_path):
    rows = sonde.json("doctor", env={"OCL_ICD_VENDORS": str(tmp_path)})
    assert statuses(rows, "opencl") == ["missing", "note"]


def test_a_driver_that_crashes(sonde, tmp_path):
    subprocess.run([tool("gcc"), "-shared", "-xc", "-", "-o", tmp_path / "driver.so"], check=True,
                   input=b"__attribute__((constructor)) void load(void) { __builtin_trap(); }")
    rows = sonde.json("doctor", env={"OCL_ICD_VENDORS": str(tmp_path / "driver.so")}, status=1)
    assert statuses(rows, "opencl") == ["broken", "note"]
    assert statuses(rows, "osrt") == ["ok"]


def test_a_tree_without_its_libraries(tmp_path):
    shutil.copytree(BUILD / "libexec", tmp_path / "libexec")
    (tmp_path / "bin").mkdir()
    done = subprocess.run([shutil.copy(PROGRAM, tmp_path / "bin"), "doctor", "-f", "json"],
                          capture_output=True, text=True)
    assert done.returncode == 1
    assert statuses(json.loads(done.stdout), "osrt") == ["broken"]


def test_an_unusable_scratch_folder(sonde, tmp_path):
    rows = sonde.json("doctor", env={"TMPDIR": str(tmp_path / "absent")}, status=1)
    assert statuses(rows, "scratch") == ["broken"]
