from contextlib import ExitStack
from typing import Annotated, Literal

import typer

from mlassess.cli import options, output
from mlassess.reports.sweep_report import failed_trials, sweep_report


def sweep(
    config: options.ConfigFile,
    axes: Annotated[
        list[str] | None,
        typer.Argument(metavar="KEY=A,B", help="Config keys and the values to try."),
    ] = None,
    on: Annotated[
        Literal["validation", "oob"] | None,
        typer.Option(help="The score to rank by. Default: validation."),
    ] = None,
    trials: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Run this many, drawn from the grid.")
    ] = None,
    html: options.Html = None,
    force: options.Force = False,
    as_json: options.Json = False,
    markdown: options.Markdown = False,
    scheduler: options.Scheduler = None,
    trust: options.Trust = None,
    runs_dir: options.RunsDir = None,
    jobs: options.Jobs = None,
) -> None:
    """Try a grid of settings, and say which ones tie with the best.

    \b
    Example:
      mlassess sweep config.yaml model.min_samples_leaf=1,3,10
    """
    from mlassess.config.grid import load_grid

    output.require_one_format(as_json, markdown)
    grid = load_grid(config, axes or [], on, trials)
    tables = [trial.config.dataset.path for trial in grid.trials]
    output.guard(force, [config, *tables], html, None)

    from mlassess.commands import sweep as command

    with options.runtime_for(runs_dir, jobs) as runtime, ExitStack() as stack:
        cluster = None
        if scheduler:
            from mlassess.tuning.cluster import connected

            cluster = stack.enter_context(connected(scheduler))
        result = command.sweep(grid, runtime, cluster)
    output.show(result, sweep_report(result), as_json, markdown)
    if html:
        from mlassess.reports.html.sweep import sweep_page

        output.save(html, "page", sweep_page(result).encode(), force)
    if failed_trials(result):
        raise typer.Exit(options.FAILED)
