"""The score on rows that are new in some way stands beside the main one."""

import json
import shlex

import pytest

from mlassess.config.document import parse_overrides
from mlassess.reports.run_report import if_new
from tests.pages import page_of
from tests.tables import write_experiment


def sentence(kind, columns, keys):
    entry = {"kind": kind, "columns": columns, "value": 2.3012, "keys": keys}
    [paragraph] = if_new({"metrics": {"validation": {"rmse": {}}}, "if_new": [entry]})
    return paragraph.text


@pytest.mark.parametrize(
    ("kind", "columns", "start"),
    [
        ("group", ["hospital_id"], "For a new hospital_id, expect rmse to be about 2.3 (estimated"),
        ("time", ["day"], "For rows with a later day, expect"),
        ("order", [], "For rows further on in the file, expect"),
        ("neighbours", [], "For rows with no near copy in the table, expect"),
        ("neighbours", ["lat", "lon"], "For rows with no near copy in the table by lat and lon,"),
    ],
)
def test_each_kind_has_its_sentence(kind, columns, start):
    assert sentence(kind, columns, {}).startswith(start)


@pytest.mark.parametrize(
    "value", ["shop", None, True, "2020", "no", "a: b", ["x, y", "z"], 'part(id, "-", 1)', "it's"]
)
def test_the_keys_can_be_pasted_into_a_shell(value):
    text = sentence("group", ["a"], {"group": value, "type": "random"})
    typed = shlex.split(text.partition("main score, set ")[2].removesuffix("."))
    assert list(parse_overrides(typed)) == [("split.group", value), ("split.type", "random")]


def test_every_report_shows_it_and_a_name_stays_text(cli):
    run = cli.json("train", write_experiment(cli, model="sgd", repeats=1))
    path = cli.folder / run["path"] / "run.json"
    entry = {"kind": "group", "columns": ["<b>"], "value": 9.0, "keys": {"group": "shop"}}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"if_new": [entry]}))
    expected = "For a new <b>, expect rmse to be about 9 (estimated with a cheaper model). To make "
    expected += "that the main score, set split.group=shop."
    assert expected in cli("report", "latest").text
    assert expected.replace("<b>", "&lt;b&gt;") in cli("report", "latest", "--markdown").text
    page = page_of(cli, "report", "latest").text
    assert page.index(expected) < page.index("Scores")
