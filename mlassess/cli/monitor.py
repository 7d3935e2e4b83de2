from pathlib import Path
from typing import Annotated

import typer

from mlassess.cli import options, output
from mlassess.store.lookup import find_model, runs_folder


def monitor(
    run: options.RunName,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="New rows. No target is needed.")],
    reading: options.ReadingKeys = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Let this column drift.")
    ] = None,
    as_json: options.Json = False,
    markdown: options.Markdown = False,
    junit: options.Junit = None,
    html: options.Html = None,
    force: options.Force = False,
    trust: options.Trust = None,
    runs_dir: options.RunsDir = None,
    jobs: options.Jobs = None,
) -> None:
    """Check new rows for drift, and say what score to expect, before labels arrive.

    \b
    Example:
      mlassess monitor champion today.csv --html today.html
    """
    output.require_one_format(as_json, markdown)
    found, note = find_model(run, runs_folder(runs_dir))
    output.warn(filter(None, [note]))

    from mlassess.commands.monitor import Monitor
    from mlassess.config.dataset import Reading
    from mlassess.config.loading import load_reading
    from mlassess.reports.junit import monitoring_junit
    from mlassess.reports.monitoring_report import monitoring_report

    settings: Reading = load_reading(reading or [])
    output.guard(force, [file, *found.tables, *settings.tables.values()], html, junit)
    with options.runtime_for(runs_dir, jobs) as runtime:
        watching = Monitor(found, runtime.jobs)
        result = watching.check(file, settings, ignore or [])
    if junit:
        output.save(junit, "junit", monitoring_junit(result), force)
    if html:
        from mlassess.reports.html.monitoring import monitoring_page

        output.save(html, "page", monitoring_page(result).encode(), force)
    output.show(result, monitoring_report(result), as_json, markdown)
    if not result["passed"]:
        raise typer.Exit(options.FAILED)
