"""The HTML renderer."""

import re
from html.parser import HTMLParser

import pytest

from made_traces import Trace

NAME = '<script>alert("a&b")</script><img src=x>\'"</td>'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.texts, self.open = [], [], []
        self.feed(text)
        assert self.open == []

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag != "meta":
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, text):
        self.texts.append(text)

    def parts(self):
        return [attributes for tag, attributes in self.elements
                if re.fullmatch(r"c\d+", attributes.get("class", "")) and tag == "span"]


def test_the_page_names_its_inputs_as_text(sonde, tmp_path):
    make(tmp_path / "<b>.json")
    make(tmp_path / "after.json")
    for command in ("analyze", "stats", "info", "diff"):
        page = Page(sonde(command, "-f", "html", "<b>.json", "after.json").stdout)
        assert page.texts.count(f"sonde {command} <b>.json, after.json") == 2  # Title and heading.


def make(path, steps=1):
    trace = Trace(device=NAME)
    for step in range(steps):
        trace.step(step, 100 * step, 100)
        trace.span("cpu_op", NAME, 100 * step, 5)
        trace.kernel(NAME, 100 * step, 20)
        trace.kernel(NAME, 100 * step + 90, 10)
    return trace.save(path)


@pytest.mark.parametrize("command", [["stats"], ["analyze", "-r", "findings,critical_path"],
                                     ["diff", "t.json"]])
def test_names_stay_text_and_nothing_is_loaded(sonde, tmp_path, command):
    text = sonde(*command, "-f", "html", make(tmp_path / "t.json")).stdout
    page = Page(text)
    assert any("<script>" in part for part in page.texts)
    for tag, attributes in page.elements:
        assert tag not in ("script", "img", "link") and "src" not in attributes
        assert attributes.get("href", "#").startswith("#")
    assert "url(" not in text and "prefers-color-scheme:dark" in text


def test_the_budget_is_a_chart(sonde, tmp_path):
    sonde("analyze", "-r", "time_budget", "-o", "page.html", make(tmp_path / "t.json"))
    parts = Page((tmp_path / "page.html").read_text()).parts()
    widths = {part["title"].split(":")[0]: float(part["style"][6:-1]) for part in parts}
    assert widths["Compute"] == 30 and sum(widths.values()) == pytest.approx(100)


def test_a_long_table_keeps_every_row_under_its_chart(sonde, tmp_path):
    text = sonde("analyze", "-r", "time_budget:steps", "-f", "html",
                 make(tmp_path / "t.json", steps=50)).stdout
    tags = [tag for tag, _ in Page(text).elements]
    assert tags.count("tr") == 51 and tags.count("figure") == 1
    assert tags.index("figure") < tags.index("table")
