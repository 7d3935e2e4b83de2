"""Pages in a real browser, with names that would do harm if they were read as markup."""

import io
import shutil
from subprocess import check_output

import numpy as np
import pytest
from PIL import Image

from tests.command import Command
from tests.pages import chromium, layout_faults, page_of
from tests.tables import customers, write_experiment

SCRIPT = "<script>alert(1)</script>"
IMAGE = "<img src=x.png>"
FORMULA = "$\\nope{$ & {{7*7}}"
LONG = "A Rather LONG Name, Such As A Spreadsheet's Header Often Has, For The Day Of The Sale"

pytestmark = pytest.mark.slow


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
    config = write_experiment(
        cli, "bought", table, split=split, dataset={"positive": "$y^$"}, repeats=1
    )
    cli("train", config, "name=stump", "model.max_depth=1")
    cli("train", config, "name=</title>$a^$")
    cli("explain", "latest")
    return {
        "run": page_of(cli, "report", "latest", "--by", FORMULA, name="run.html"),
        "comparison": page_of(cli, "compare", "stump", "latest", name="comparison.html"),
        "sweep": page_of(cli, "sweep", config, "model.max_depth=1,3", name="sweep.html"),
    }


@pytest.fixture(scope="module")
def unguarded(browser):
    """A window without the pages' own policy, which would hide markup that got through."""
    return browser.new_context(bypass_csp=True, offline=True)


@pytest.fixture(scope="module")
def shared_tab(browser):
    return browser.new_page()


@pytest.fixture
def tab(shared_tab, pages):
    """The run's page, freshly loaded. A new tab would take longer than any test here."""
    shared_tab.emulate_media(media="null", color_scheme="light")
    shared_tab.goto(pages["run"].path.as_uri())
    return shared_tab


@pytest.mark.parametrize("kind", ["run", "comparison", "sweep"])
def test_a_page_fetches_nothing_logs_nothing_and_fits(unguarded, pages, kind):
    tab, events, page = unguarded.new_page(), [], pages[kind]
    for event in ("console", "pageerror", "dialog"):
        tab.on(event, lambda what: events.append(repr(what)))
    tab.on("request", lambda request: events.append(request.url))
    tab.goto(page.path.as_uri())
    assert events == [page.path.as_uri()]
    drawn = tab.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
    assert drawn == [True] * len(page.figures) and drawn
    assert tab.locator("script").count() == 0
    assert layout_faults(unguarded, page) == []


def test_users_text_stays_text(tab, pages):
    page, logged = pages["run"], []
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


def brightness(element):
    return np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("L")).mean()


def test_the_dark_theme_darkens_the_page_and_its_figures_but_not_the_print(tab):
    tab.emulate_media(color_scheme="dark")
    for selector in (".summary", "#roc img"):
        assert 20 < brightness(tab.locator(selector)) < 80
    tab.emulate_media(media="print")
    assert brightness(tab.locator("#roc img")) > 200


def test_a_closed_section_opens_with_a_click_and_in_print(tab):
    config = tab.get_by_text("n_estimators: 6")
    assert not config.is_visible()
    tab.emulate_media(media="print")
    assert config.is_visible()
    tab.emulate_media(media="screen")
    tab.get_by_text("The resolved config").click()
    assert config.is_visible()


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext on PATH")
@pytest.mark.parametrize("height", ["20cm", "29.7cm"])
def test_no_printed_sheet_ends_with_a_heading(tab, height):
    headings = set(tab.locator("h2, h3, summary").all_inner_texts())
    pdf = tab.pdf(width="21cm", height=height)
    sheets = check_output(["pdftotext", "-layout", "-", "-"], input=pdf).decode().split("\f")
    last_lines = [sheet.strip().splitlines()[-1].strip() for sheet in sheets if sheet.strip()]
    assert len(last_lines) > 3 and not headings & set(last_lines)


def test_alt_text_tells_what_a_figure_shows(tab):
    for figure in tab.locator("figure").all():
        assert figure.locator("img").get_attribute("alt") != figure.locator("h3").inner_text()
    assert "Across: false positive rate" in tab.get_attribute("#roc img", "alt")
    assert "goes from 0 to 1" in tab.get_attribute("#gains img", "alt")
    assert SCRIPT in tab.get_attribute("#importance img", "alt")
