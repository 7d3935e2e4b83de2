"""`reproduce`: train again, and check that the predictions are the same."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TypedDict

import numpy as np

from mlassess.assessment.predictions import Predictions
from mlassess.config.loading import load_config
from mlassess.config.schema import Config
from mlassess.datasets.dataset import Dataset
from mlassess.experiment.comparing import config_changes
from mlassess.experiment.original import changed_tables, with_hash_of
from mlassess.experiment.resamples import check_trainable, load_data, make_resamples
from mlassess.experiment.running import Runtime, fit_all
from mlassess.experiment.saved import load_predictions, saved_config
from mlassess.store import files
from mlassess.store.run import SavedRun
from mlassess.store.writing import library_versions

_ROUNDING = 1e-9  # processors differ in the last bits of exp and log


class Cause(TypedDict):
    kind: Literal["data", "config", "library"]
    message: str


class Reproduction(TypedDict):
    id: str
    reproduced: bool
    rows: int
    rows_differing: int
    changes: list[Cause]


def reproduce(run: SavedRun, data: Path | None, runtime: Runtime) -> Reproduction:
    """`data` is where the run's data is now, if it has moved."""
    original = saved_config(run, data)
    overrides = {"dataset.path": str(data)} if data else {}
    config = load_config(run.path / files.CONFIG, overrides)
    resamples = make_resamples(with_hash_of(run, config), load_data(config, runtime.progress))
    check_trainable(config, resamples)
    # The predictions of other seeds and of the refit are not saved, so there is nothing to check.
    once = config.model_copy(update={"repeats": 1, "refit": False})
    parts = fit_all(once, resamples, runtime).parts
    saved = {
        part: load_predictions(run, part) for part in ("train", "validation") if part in run.metrics
    }
    differing = sum(_differing(old, parts.get(part)) for part, old in saved.items())
    return {
        "id": run.id,
        "reproduced": not differing,
        "rows": sum(map(len, saved.values())),
        "rows_differing": differing,
        "changes": list(_changes(run, original, config, resamples.data)),
    }


def _differing(old: Predictions, new: Predictions | None) -> int:
    if new is None or old.classes != new.classes or not old.about["row"].equals(new.about["row"]):
        return len(old)
    same = (old.truth == new.truth) & np.isclose(old.predicted, new.predicted, _ROUNDING, 0)
    if old.probabilities is not None and new.probabilities is not None:
        same &= np.isclose(old.probabilities, new.probabilities, 0, _ROUNDING).all(axis=1)
    return int((~same).sum())


def _changes(run: SavedRun, original: Config, config: Config, data: Dataset) -> Iterator[Cause]:
    if data.checksum != (checksum := run.record["data"]["checksum"]):
        message = f"its checksum was {checksum[:12]}, and is now {data.checksum[:12]}"
        message = "; ".join([*changed_tables(run, data), message])
        yield {"kind": "data", "message": message}
    for change in config_changes(original.plain(), config.plain()):
        message = f"{change['key']} was {change['base']}, and is now {change['new']}"
        yield {"kind": "config", "message": message}
    for name, now in library_versions().items():
        if (then := run.record["versions"].get(name)) != now:
            yield {"kind": "library", "message": f"{name} was {then}, and is now {now}"}
