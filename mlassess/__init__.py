"""Run machine-learning experiments from a YAML file and get answers you can trust.

`train`, `load_run` and the two estimators of `mlassess.forest` are public. Nothing else is.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mlassess.store.run import Run

__version__ = "0.1.0"
__all__ = ["load_run", "train"]


def train(
    config: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Iterable[str] | Mapping[str, Any] | None = None,
    *,
    runs_dir: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
) -> "Run":
    """Run one experiment and save it, as `mlassess train` does.

    `config` is a YAML file, or its content as a mapping. `overrides` are `"key=value"` texts, or a
    mapping from dotted keys to values. A failed gate raises nothing: see the run's `passed`. Bad
    input raises an exception with the message that the command would print.
    """
    from mlassess.commands import train as command
    from mlassess.config.loading import load_config
    from mlassess.experiment.running import Runtime
    from mlassess.store.lookup import runs_folder
    from mlassess.threads import bounded_threads

    settings = load_config(config if isinstance(config, Mapping) else Path(config), overrides or ())
    with bounded_threads(jobs) as threads:
        return command.train(settings, Runtime(runs_folder(runs_dir), threads))


def load_run(
    run: str | os.PathLike[str], *, runs_dir: str | os.PathLike[str] | None = None
) -> "Run":
    """A saved run, by its id, a unique prefix of that, its name, `latest` or its folder."""
    from mlassess.store.lookup import find_run, runs_folder

    return find_run(os.fspath(run), runs_folder(runs_dir))
