from pathlib import Path
from typing import Annotated

import typer

from mlassess.cli import options, output
from mlassess.reports.run_report import run_report
from mlassess.store.lookup import find_run, runs_folder
from mlassess.store.run import Run, require_finished


def report(
    run: options.RunName,
    threshold: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1,
            callback=options.finite,
            metavar="X",
            help="Show the run at another threshold.",
        ),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Add the metrics for each slice of a column."),
    ] = None,
    html: options.Html = None,
    plots: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each figure as a file.")
    ] = None,
    as_json: options.Json = False,
    markdown: options.Markdown = False,
    junit: options.Junit = None,
    runs_dir: options.RunsDir = None,
    jobs: options.Jobs = None,
) -> None:
    """Show a saved run again. Needs neither the data nor the model.

    \b
    Example:
      mlassess report latest --html report.html
    """
    output.require_one_format(as_json, markdown)
    found = find_run(run, runs_folder(runs_dir))
    if threshold is not None or by is not None or html or plots:
        from mlassess.commands import report as views
        from mlassess.threads import bounded_threads

        with bounded_threads(jobs):
            if threshold is not None:
                found = views.at_threshold(found, threshold)
            if by is not None:
                found = views.by_column(found, by)
            _draw(require_finished(found), html, plots)
    show_run(found, as_json, markdown, junit)


def _draw(run: Run, html: Path | None, plots: Path | None) -> None:
    if html:
        from mlassess.reports.html import run_page

        output.save(html, run_page(run).encode())
    if plots:
        from mlassess.reports.html import run_figures

        for name, content in run_figures(run):
            output.save(plots / name, content)


def show_run(run: Run, as_json: bool, markdown: bool = False, junit: Path | None = None) -> None:
    if junit:
        from mlassess.reports.junit import run_junit

        output.save(junit, run_junit(require_finished(run).record))
    output.show(run.record, run_report(run.record), as_json, markdown)
