"""Drives the viewer in Chromium. The tests themselves are Node's, in web/tests."""

import os
import subprocess

import pytest

from harness import PROGRAM, ROOT, missing, tool

SCRIPTS = sorted((ROOT / "web/tests").glob("*.test.mjs"))


@pytest.mark.unsanitized
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name.split(".")[0])
def test_page(shared, script):
    if not (ROOT / "web/node_modules/playwright-core").is_dir():
        missing("no Playwright; run scripts/setup test")
    env = {**os.environ, "SONDE": PROGRAM, "SONDE_SHARED": shared, "CHROMIUM": tool("chromium")}
    result = subprocess.run([tool("node"), script], env=env, capture_output=True, text=True,
                            timeout=1500)
    assert result.returncode == 0, result.stdout + result.stderr
