"""Reading a report's page as text, and measuring it in a real browser."""

import base64
import re
import shutil
from contextlib import contextmanager
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Slanted labels are checked for clipping only, as their upright boxes overlap though they do not.
_MISPLACED_LABELS = """svg => {
    document.body.innerHTML = svg;
    const frame = document.querySelector("svg").getBoundingClientRect(), faults = [];
    const labels = [...document.querySelectorAll("text")].filter(one => one.textContent.trim());
    const boxes = labels.map(one => one.getBoundingClientRect());
    const slanted = labels.map(one => /rotate\\(-45/.test(one.getAttribute("transform")));
    boxes.forEach((a, i) => {
        if (a.left < frame.left - 1 || a.right > frame.right + 1
            || a.top < frame.top - 2 || a.bottom > frame.bottom + 2)
            faults.push(`clipped: ${labels[i].textContent}`);
        boxes.slice(0, i).forEach((b, j) => {
            const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
            const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
            if (across > 0 && down > 3 && !slanted[i] && !slanted[j])
                faults.push(`overlap: ${labels[j].textContent} and ${labels[i].textContent}`);
        });
    });
    return faults;
}"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.path, self.figures, self.tags, self._words = path, {}, set(), []
        self.feed(path.read_text(encoding="utf-8").split("</style>")[1])

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self._words.append("" if tag == "wbr" else " ")
        attributes = dict(attributes)
        if tag == "figure":
            self._figure = attributes["id"]
        elif tag == "img":
            self.figures[self._figure] = base64.b64decode(attributes["src"].split(",")[1]).decode()

    def handle_data(self, data):
        self._words.append(data)

    @property
    def text(self):
        return " ".join("".join(self._words).split())

    def labels(self, figure):
        drawing = ElementTree.fromstring(self.figures[figure])
        return [one.text for one in drawing.iter("{http://www.w3.org/2000/svg}text")]


def page_of(cli, *command, name="page.html", **options):
    result = cli(*command, "--html", name, **options)
    assert not re.search(r"\wWarning", result.stderr), result.stderr  # such as a RuntimeWarning
    return Page(cli.folder / name)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        yield browser
        browser.close()


def layout_faults(browser, page):
    """Clipped or overlapping labels in its figures, and widths at which it scrolls sideways."""
    tab = browser.new_page()
    faults = [
        f"{name}: {fault}"
        for name, svg in page.figures.items()
        for fault in tab.evaluate(_MISPLACED_LABELS, svg[svg.index("<svg") :])
    ]
    tab.goto(page.path.as_uri())
    for width in (360, 800, 1280):
        tab.set_viewport_size({"width": width, "height": 800})
        if tab.evaluate("document.documentElement.scrollWidth") > width:
            faults.append(f"wider than a window of {width}")
    tab.close()
    return faults
