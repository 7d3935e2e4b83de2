"""The commands that build a model: `init`, `train` and `sweep`."""

import shlex
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from mlassess.cli import output
from mlassess.cli.options import FAILED, SharedOptions, takes
from mlassess.errors import UserError
from mlassess.metrics import Task
from mlassess.reports.blocks import Block, Command, Paragraph, TextTable
from mlassess.reports.sweep_report import failed_trials, sweep_report
from mlassess.reports.text import plural
from mlassess.store.files import TABLE_SUFFIXES
from mlassess.store.promotions import shadowing_note
from mlassess.threads import bounded_threads

if TYPE_CHECKING:
    from mlassess.commands.init import Draft
    from mlassess.config.dataset import DatasetConfig
    from mlassess.tuning.cluster import DaskCluster


def _no_table(path: Path) -> Path:
    if path.suffix.lower() in TABLE_SUFFIXES:
        command = shlex.join(["mlassess", "init", str(path), "--target", "COLUMN"])
        raise UserError(f"{path} is a table, not a config. Write a config for it with: {command}")
    return path


ConfigFile = Annotated[
    Path, typer.Argument(metavar="CONFIG", callback=_no_table, help="The experiment's YAML file.")
]


@takes()
def init(
    shared: SharedOptions,
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="A CSV, TSV, Parquet or xlsx table.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Argument(metavar="KEY=VALUE", help="Keys to write, such as metrics=[rmsle]."),
    ] = None,
    target: Annotated[
        str | None, typer.Option("--target", metavar="COL", help="The column to predict.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="CONFIG", help="Default: FILE's name, as .yaml."),
    ] = None,
    task: Annotated[Task | None, typer.Option(help="Default: what the target suggests.")] = None,
    horizon: Annotated[
        int | None, typer.Option(metavar="N", help="Forecast series, this many steps ahead.")
    ] = None,
    join: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Another table to take features from. May be repeated."),
    ] = None,
    example: Annotated[
        str | None, typer.Option(metavar="NAME", help="Write a shipped config, such as digits.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing config.")] = False,
) -> None:
    """Write a commented config for a table, ready to train.

    \b
    Example:
      mlassess init sales.csv --target price
      mlassess init sales.csv --target units --horizon 28
      mlassess init --example digits
    """
    if horizon is not None:
        settings = [*(settings or []), f"forecast.horizon={horizon}"]
    if example is not None:
        if file or target or task or settings or join:
            raise UserError("--example writes a config as it is shipped. Give it no table.")
        from mlassess.commands.init import init_example

        written = str(init_example(example, out, force))
        shared.show({"config": written}, _next_step(written))
        return
    if file is None or target is None:
        raise UserError("Give a FILE and its --target column, or --example NAME.")

    from mlassess.commands import init as command

    with bounded_threads(shared.jobs), output.progress() as progress:
        draft = command.init(
            file,
            target,
            settings or [],
            task=task,
            destination=out,
            joins=join or [],
            force=force,
            progress=progress,
        )
    output.warn(*draft.warnings)
    shared.show(asdict(draft), [*_summary(draft), *_next_step(draft.config)])


def _summary(draft: "Draft") -> list[Block]:
    text = f"{draft.task.capitalize()} on {plural(draft.rows, 'row')}"
    if draft.without_target:
        text += f"; {draft.without_target:,} more without a target will be left out"
    rows = [
        [use.name, use.role, use.kind, f"{use.distinct:,}", f"{use.missing:,}"]
        for use in draft.columns
    ]
    table = TextTable(["column", "taken for", "type", "values", "missing"], rows, text_columns=3)
    split = f"Split: {draft.split}. {draft.reason or ''}".strip()
    return [table, Paragraph(f"{text}."), Paragraph(split)]


def _next_step(destination: str) -> list[Block]:
    command = f"mlassess train {shlex.quote(destination)}"
    return [Paragraph(f"Wrote {destination}. Next:"), Command(command)]


@takes("scheduler", "junit", "markdown", "force", "trust", "runs_dir")
def train(
    shared: SharedOptions,
    config: ConfigFile,
    overrides: Annotated[
        list[str] | None,
        typer.Argument(metavar="KEY=VALUE", help="Override any config key by its dotted name."),
    ] = None,
) -> None:
    """Run an experiment, print its report, save it and apply its gates.

    \b
    Example:
      mlassess train config.yaml model.n_estimators=100
    """
    from mlassess.config.loading import load_config

    settings = load_config(config, overrides or [])  # before the slow imports, to refuse at once
    shared.check_outputs(config, *_tables(settings.dataset))
    output.warn(shadowing_note(settings.name, shared.runs))

    from mlassess.commands import train as command

    with shared.runtime() as runtime, _cluster(shared.scheduler) as cluster:
        if cluster:
            runtime = replace(runtime, cluster=cluster.run_tasks)
        run = command.train(settings, runtime)
    shared.show_new_run(run)


@takes("scheduler", "html", "markdown", "force", "trust", "runs_dir")
def sweep(
    shared: SharedOptions,
    config: ConfigFile,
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
) -> None:
    """Try a grid of settings, and say which ones tie with the best.

    \b
    Example:
      mlassess sweep config.yaml model.min_samples_leaf=1,3,10
    """
    from mlassess.config.grid import load_grid

    grid = load_grid(config, axes or [], on, trials)
    tables = {table for trial in grid.trials for table in _tables(trial.config.dataset)}
    shared.check_outputs(config, *tables)

    from mlassess.commands import sweep as command

    with shared.runtime() as runtime, _cluster(shared.scheduler) as cluster:
        result = command.sweep(grid, runtime, cluster)
    shared.show(result, sweep_report(result))
    if shared.html:
        from mlassess.reports.html.sweep import sweep_page

        shared.save(shared.html, "page", sweep_page(result).encode())
    if failed_trials(result):
        raise typer.Exit(FAILED)


def _tables(dataset: "DatasetConfig") -> list[str | None]:
    return [dataset.path, *(join.path for join in dataset.join), *dataset.tables.values()]


def _cluster(scheduler: str | None) -> AbstractContextManager["DaskCluster | None"]:
    if not scheduler:
        return nullcontext()
    from mlassess.tuning.cluster import connected

    return connected(scheduler)
