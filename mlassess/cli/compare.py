from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer

from mlassess.cli import options, output
from mlassess.errors import UserError, quote
from mlassess.reports.comparison_report import comparison_report
from mlassess.store.lookup import find_pair, runs_folder


def compare(
    base: Annotated[str, typer.Argument(metavar="BASE", help="The run to judge against.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The run to judge.")],
    reading: options.ReadingKeys = None,
    on: Annotated[
        Path | None,
        typer.Option("--on", metavar="FILE", help="Score both models on this table's new rows."),
    ] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: BASE's primary metric.")
    ] = None,
    margin: Annotated[
        float,
        typer.Option(
            min=0,
            callback=options.finite,
            metavar="X",
            help="A difference this small does not matter.",
        ),
    ] = 0.0,
    require: Annotated[
        Literal["not-worse", "better"] | None,
        typer.Option(help="Also exit 1 unless NEW is shown to be this."),
    ] = None,
    data: options.Data = None,
    html: options.Html = None,
    as_json: options.Json = False,
    markdown: options.Markdown = False,
    junit: options.Junit = None,
    force: options.Force = False,
    trust: options.Trust = None,
    runs_dir: options.RunsDir = None,
    jobs: options.Jobs = None,
) -> None:
    """Say whether NEW is really better or worse than BASE. Exits 1 if worse.

    \b
    Example:
      mlassess compare runs/main latest --margin 0.01 --require not-worse
    """
    output.require_one_format(as_json, markdown)
    if reading and on is None:
        raise UserError(f"{quote(reading[0])}: compare takes two runs. Give a table with --on.")
    before, after, note = find_pair(base, new, runs_folder(runs_dir))
    output.warn(filter(None, [note]))
    output.guard(force, [on, data, *before.tables, *after.tables], html, junit)

    from mlassess.commands import compare as command
    from mlassess.threads import bounded_threads

    with ExitStack() as stack:
        new_rows = None
        if on is None:
            stack.enter_context(bounded_threads(jobs))
        else:
            from mlassess.config.loading import load_reading
            from mlassess.experiment.new_rows import LabelledTable

            source = LabelledTable(on, load_reading(reading or []), data)
            new_rows = source, stack.enter_context(options.runtime_for(runs_dir, jobs))
        result, before, after = command.compare(before, after, metric, margin, require, new_rows)
        if html:
            from mlassess.reports.html.comparison import comparison_page

            output.save(html, "page", comparison_page(result, before, after).encode(), force)
    if junit:
        from mlassess.reports.junit import comparison_junit

        output.save(junit, "junit", comparison_junit(result), force)
    output.show(result, comparison_report(result), as_json, markdown)
    if not result["passed"]:
        raise typer.Exit(options.FAILED)
