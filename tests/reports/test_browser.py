"""Pages in a real browser, with names that would do harm if they were read as markup."""

import pytest

from tests.command import Command
from tests.pages import chromium, layout_faults, page_of
from tests.tables import customers, write_experiment

SCRIPT = "<script>alert(1)</script>"
IMAGE = "<img src=x.png>"
FORMULA = "$\\nope{$ & {{7*7}}"
LONG = "A Rather LONG Name, Such As A Spreadsheet's Header Often Has, For The Day Of The Sale"

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]  # the pages are made once


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def pages(browser, tmp_path_factory):
    cli, table = Command(tmp_path_factory.mktemp("pages")), customers()
    table["id"] = IMAGE + table["id"]
    table["kind"] = table["kind"].map({"a": IMAGE, "b": "_$5 to $9", "c": "\x1b[31m" + LONG})
    table["bought"] = table["bought"].map({"Yes": "$y^$", "No": "</td>"})
    table = table.rename(columns={"size": SCRIPT, "kind": FORMULA, "day": LONG})
    split = {"type": "time", "column": LONG}
    config = write_experiment(cli, "bought", table, split=split, dataset={"positive": "$y^$"})
    cli("train", config, "name=stump", "model.max_depth=1")
    cli("train", config, "name=</title>$a^$")
    cli("explain", "latest")
    return {
        "run": page_of(cli, "report", "latest", "--by", FORMULA, name="run.html"),
        "comparison": page_of(cli, "compare", "stump", "latest", name="comparison.html"),
        "sweep": page_of(cli, "sweep", config, "model.max_depth=1,3", name="sweep.html"),
    }


@pytest.mark.parametrize("kind", ["run", "comparison", "sweep"])
def test_a_page_fetches_nothing_logs_nothing_and_fits(browser, pages, kind):
    # Without the page's own policy, which would hide markup that got through.
    tab, events, page = browser.new_page(bypass_csp=True, offline=True), [], pages[kind]
    for event in ("console", "pageerror", "dialog"):
        tab.on(event, lambda what: events.append(repr(what)))
    tab.on("request", lambda request: events.append(request.url))
    tab.goto(page.path.as_uri())
    assert events == [page.path.as_uri()]
    drawn = tab.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
    assert drawn == [True] * len(page.figures) and drawn
    assert tab.locator("script").count() == 0
    assert layout_faults(browser, page) == []


def test_users_text_stays_text(browser, pages):
    tab, page, logged = browser.new_page(), pages["run"], []
    tab.on("console", lambda message: logged.append(message.text))
    tab.goto(page.path.as_uri())
    assert logged == []  # so the page's policy blocks nothing of its own
    assert tab.title() == "</title>$a^$"
    shown = tab.inner_text("main")
    for text in (f"Partial dependence on {SCRIPT}", f"{SCRIPT} at most", FORMULA, IMAGE, "</td>"):
        assert text in shown
    assert "\\x1b[31m" in shown and "\x1b" not in page.path.read_text(encoding="utf-8")

    assert {SCRIPT, FORMULA} <= set(page.labels("importance"))
    assert {IMAGE, "_$5 to $9"} <= set(page.labels("dependence-2"))
    assert "class $y^$" in page.labels("roc")
    assert "NEW: </title>$a^$" in pages["comparison"].labels("roc")
