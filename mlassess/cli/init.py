import os
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mlassess.cli import options, output
from mlassess.cli.score import TaskName
from mlassess.errors import UserError, quote
from mlassess.reports.blocks import Block, Command, Paragraph, Table
from mlassess.reports.text import plural
from mlassess.store.files import write_whole

if TYPE_CHECKING:
    from mlassess.commands.init import Scaffold


def init(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="A CSV, TSV, Parquet or xlsx table.")
    ] = None,
    settings: options.ReadingKeys = None,
    target: Annotated[
        str | None, typer.Option("--target", metavar="COL", help="The column to predict.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="CONFIG", help="Default: FILE's name, as .yaml."),
    ] = None,
    task: Annotated[
        TaskName | None, typer.Option(help="Default: what the target suggests.")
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
      mlassess init --example digits
    """
    if example is not None:
        if file or target or task:
            raise UserError("--example writes a config as it is shipped. Give it no table.")
        _write_example(example, out, force, as_json)
        return
    if file is None or target is None:
        raise UserError("Give a FILE and its --target column, or --example NAME.")
    stem = Path(file.name.removesuffix(".gz").removesuffix(".zip")).stem
    destination = out or Path(f"{stem}.yaml")
    _check_free(destination, force)
    if destination.exists() and file.exists() and destination.samefile(file):
        raise UserError(f"{destination} is the table itself. Give -o another name.")

    from mlassess.commands.init import scaffold
    from mlassess.config.dataset import DatasetConfig
    from mlassess.config.loading import load_reading
    from mlassess.threads import bounded_threads

    given = load_reading(settings or [], DatasetConfig)
    for key in given.model_fields_set & {"type", "path", "target"}:
        raise UserError(f"dataset.{key}: init takes this from FILE and --target. Remove it.")
    given = given.model_copy(update={"path": os.path.normpath(file.absolute()), "target": target})
    with bounded_threads(jobs), output.progress() as progress:
        draft = scaffold(given, task.value if task else None, destination, progress)
    destination.parent.mkdir(parents=True, exist_ok=True)
    write_whole(destination, draft.text.encode())
    output.warn(draft.warnings)
    document = {"config": str(destination), **asdict(draft)}
    del document["text"]
    output.show(document, [*_summary(draft), *_next_step(destination)], as_json)


def _write_example(name: str, out: Path | None, force: bool, as_json: bool) -> None:
    from mlassess.config.examples import example_names, write_example

    if name not in example_names():
        raise UserError(f"--example: there is no {quote(name)}. Try {', '.join(example_names())}.")
    destination = out or Path(f"{name}.yaml")
    _check_free(destination, force)
    destination.parent.mkdir(parents=True, exist_ok=True)
    write_example(name, destination)
    output.show({"config": str(destination)}, _next_step(destination), as_json)


def _check_free(destination: Path, force: bool) -> None:
    if destination.is_dir():
        raise UserError(f"{destination} is a folder. Give -o a file's name.")
    if destination.is_file() and not force:
        raise UserError(f"{destination} exists. Replace it with --force, or give -o another name.")


def _summary(draft: "Scaffold") -> list[Block]:
    text = f"{draft.task.capitalize()} on {plural(draft.rows, 'row')}"
    if draft.without_target:
        text += f"; {draft.without_target:,} more without a target will be left out"
    rows = [
        [use.name, use.role, use.kind, f"{use.distinct:,}", f"{use.missing:,}"]
        for use in draft.columns
    ]
    table = Table(["column", "taken for", "type", "values", "gaps"], rows, text_columns=3)
    return [table, Paragraph(f"{text}.")]


def _next_step(destination: Path) -> list[Block]:
    command = f"mlassess train {shlex.quote(str(destination))}"
    return [Paragraph(f"Wrote {destination}. Next:"), Command(command)]
