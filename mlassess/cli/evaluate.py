from pathlib import Path
from typing import Annotated

import typer

from mlassess.cli import options, output
from mlassess.cli.report import show_new_run
from mlassess.store.lookup import find_model, runs_folder


def evaluate(
    run: options.RunName,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table with the target in it.")],
    reading: options.ReadingKeys = None,
    name: Annotated[
        str | None, typer.Option("--name", help="The new run's name. Default: RUN@FILE.")
    ] = None,
    data: options.Data = None,
    as_json: options.Json = False,
    markdown: options.Markdown = False,
    junit: options.Junit = None,
    force: options.Force = False,
    trust: options.Trust = None,
    runs_dir: options.RunsDir = None,
    jobs: options.Jobs = None,
) -> None:
    """Score a saved model on new labelled rows, and apply its gates.

    \b
    Example:
      mlassess evaluate champion march.csv
    """
    output.require_one_format(as_json, markdown)
    found, note = find_model(run, runs_folder(runs_dir))
    output.warn(filter(None, [note]))
    output.guard(force, [file, data, *found.tables], None, junit)

    from mlassess.commands import evaluate as command
    from mlassess.config.loading import load_reading
    from mlassess.experiment.new_rows import LabelledTable

    source = LabelledTable(file, load_reading(reading or []), data)
    with options.runtime_for(runs_dir, jobs) as runtime:
        evaluated = command.evaluate(found, source, runtime, name)
    output.note(f"Used run {found.id} ({found.name}).")
    show_new_run(evaluated, as_json, markdown, junit, force)
