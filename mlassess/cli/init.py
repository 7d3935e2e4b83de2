import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mlassess.cli import options, output
from mlassess.errors import UserError
from mlassess.metrics import Task
from mlassess.reports.blocks import Block, Command, Paragraph, TextTable
from mlassess.reports.text import plural

if TYPE_CHECKING:
    from mlassess.commands.init import Draft


def init(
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
    as_json: options.Json = False,
    jobs: options.Jobs = None,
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
        output.show({"config": written}, _next_step(written), as_json)
        return
    if file is None or target is None:
        raise UserError("Give a FILE and its --target column, or --example NAME.")

    from mlassess.commands import init as command
    from mlassess.threads import bounded_threads

    with bounded_threads(jobs), output.progress() as progress:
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
    output.warn(draft.warnings)
    output.show(asdict(draft), [*_summary(draft), *_next_step(draft.config)], as_json)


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
