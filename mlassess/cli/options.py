"""Arguments and options that several commands share."""

import math
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mlassess.cli import output
from mlassess.errors import UserError
from mlassess.store.files import TABLE_SUFFIXES
from mlassess.store.lookup import runs_folder
from mlassess.trust import trust

if TYPE_CHECKING:
    from mlassess.experiment.running import Runtime

FAILED = 1  # done, but a gate, a comparison or a reproduction failed


def finite(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter(f"{value} is not a finite number.")
    return value


def _no_table(path: Path) -> Path:
    if path.suffix.lower() in TABLE_SUFFIXES:
        command = shlex.join(["mlassess", "init", str(path), "--target", "COLUMN"])
        raise UserError(f"{path} is a table, not a config. Write a config for it with: {command}")
    return path


ConfigFile = Annotated[
    Path, typer.Argument(metavar="CONFIG", callback=_no_table, help="The experiment's YAML file.")
]
RunName = Annotated[
    str, typer.Argument(metavar="RUN", help="An id or its start, a name, `latest`, or a folder.")
]
ReadingKeys = Annotated[
    list[str] | None,
    typer.Argument(metavar="dataset.KEY=VALUE", help="How to read the file, if it is asked for."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Markdown = Annotated[bool, typer.Option("--markdown", help="Print a pull-request comment.")]
Junit = Annotated[Path | None, typer.Option("--junit", metavar="FILE", help="Write JUnit XML.")]
Html = Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Write one HTML page.")]
Force = Annotated[
    bool, typer.Option("--force", help="Replace a file that is not an unchanged output.")
]
RunsDir = Annotated[
    Path | None,
    typer.Option(
        "--runs-dir", metavar="DIR", help="Where runs live. Default: MLASSESS_RUNS, else ./runs."
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs", min=1, max=4096, metavar="N", help="The most threads to use. Default: every CPU."
    ),
]
Data = Annotated[
    Path | None,
    typer.Option("--data", metavar="PATH", help="Where the run's data is, if it moved."),
]


def _trusting(modules: list[str] | None) -> list[str] | None:
    trust(modules or [])
    return modules


Trust = Annotated[
    list[str] | None,
    typer.Option(
        "--trust",
        metavar="MODULE",
        callback=_trusting,
        help="Let an estimator from this module be imported.",
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        "--scheduler", metavar="ADDRESS", help="Fit on this Dask cluster: tcp://HOST:PORT."
    ),
]


@contextmanager
def runtime_for(runs_dir: Path | None, jobs: int | None) -> Iterator["Runtime"]:
    from mlassess.experiment.running import Runtime
    from mlassess.threads import bounded_threads

    with bounded_threads(jobs) as threads, output.progress() as progress:
        yield Runtime(runs_folder(runs_dir), threads, progress)
