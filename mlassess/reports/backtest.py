"""A forecast's part of a report: its origins, the error by step, and the worst series."""

from collections.abc import Iterator

from mlassess.errors import listing
from mlassess.record import BacktestScores, Record, metric_names
from mlassess.reports.blocks import Block, Heading, Item, Items, Paragraph, TextTable
from mlassess.reports.text import number, plural

_STEPS_SHOWN, _SERIES_SHOWN = 8, 5


def backtest(record: Record) -> Iterator[Block]:
    name = metric_names(record)[0]
    if series := record.get("series_baseline"):
        of = f", one for each {' and '.join(series['series'])}" * bool(series["series"])
        yield Paragraph(
            f"This table looks like series{of}. With no model, {series['rule']} scores {name} "
            f"{number(series['value'])} on these rows. To forecast from each series' own history, "
            "run init with --horizon.",
            "warning",
        )
    if not (found := record.get("backtest")):
        return
    yield Heading("Backtest")
    yield backtest_facts(found)
    count = min(_STEPS_SHOWN, found["horizon"])
    shown = [round(at * (found["horizon"] - 1) / max(1, count - 1)) for at in range(count)]
    ours, theirs = found["by_step"], found["baseline_by_step"]
    rows = [[str(at + 1), number(theirs[at]), number(ours[at])] for at in shown]
    yield TextTable(["step", "baseline", name], rows, stressed=2)
    yield from worst_series(found, name, _SERIES_SHOWN)


def backtest_facts(found: BacktestScores) -> Items:
    seasons = " and ".join(map(str, found["seasons"]))
    steps = f"{plural(found['horizon'], 'step')} of {found['step']}"
    items = [
        Item("Horizon", steps + f", with seasons of {seasons}" * bool(seasons)),
        Item("Series", f"{found['series']:,}"),
        Item("Origins", ", ".join(found["origins"])),
        Item("Baseline", f"{found['baseline']}, the best simple rule on the training rows"),
        Item("Known", ", ".join(found["known"]) or "only the calendar"),
    ]
    return Items(items + [Item("History", listing(found["past"]))] * bool(found["past"]))


def worst_series(found: BacktestScores, metric: str, count: int) -> Iterator[TextTable]:
    if found["series"] > 1 and (worst := found["worst_series"][:count]):
        rows = [[one["series"], number(one["baseline"]), number(one["value"])] for one in worst]
        yield TextTable(["worst series", "baseline", metric], rows, stressed=2)
