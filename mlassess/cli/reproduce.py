from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

from mlassess.cli import options, output
from mlassess.reports.blocks import Block, Item, Items, Paragraph
from mlassess.store.lookup import find_finished, runs_folder

if TYPE_CHECKING:
    from mlassess.commands.reproduce import Reproduction


def reproduce(
    run: options.RunName,
    data: options.Data = None,
    as_json: options.Json = False,
    trust: options.Trust = None,
    runs_dir: options.RunsDir = None,
    jobs: options.Jobs = None,
) -> None:
    """Train a run again and check its predictions. Exits 1 if they differ.

    \b
    Example:
      mlassess reproduce latest
    """
    found, note = find_finished(run, runs_folder(runs_dir))
    output.warn(filter(None, [note]))

    from mlassess.commands import reproduce as command

    with options.runtime_for(runs_dir, jobs) as runtime:
        result = command.reproduce(found, data, runtime)
    output.show(result, _report(result), as_json)
    if not result["reproduced"]:
        raise typer.Exit(options.FAILED)


def _report(result: "Reproduction") -> Iterator[Block]:
    run, rows = result["id"], result["rows"]
    if result["reproduced"]:
        yield Paragraph(f"Reproduced {run}: all {rows:,} predictions are the same.", "good")
    else:
        yield Paragraph(
            f"NOT reproduced {run}: {result['rows_differing']:,} of {rows:,} rows differ.", "bad"
        )
    if result["changes"]:
        yield Items(
            [Item(f"{c['kind']} changed", c["message"], "warning") for c in result["changes"]]
        )
    elif not result["reproduced"]:
        yield Paragraph(
            "The data, config and libraries are the same; the processor or system may differ."
        )
