"""`reproduce`: train again, and check that the predictions are the same."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TypedDict

import numpy as np

from mlassess.assessment.predictions import Predictions
from mlassess.config.loading import load_config
from mlassess.config.schema import Config
from mlassess.experiment import Bench
from mlassess.pipeline.comparing import config_changes
from mlassess.pipeline.outcome import Outcome
from mlassess.pipeline.problem import check, load_data, pose
from mlassess.pipeline.reloading import load_predictions, saved_config
from mlassess.store import files
from mlassess.store.provenance import library_versions
from mlassess.store.run import Run

_ROUNDING = 1e-9  # processors differ in the last bits of exp and log


class Change(TypedDict):
    kind: Literal["data", "config", "library"]
    message: str


class Reproduction(TypedDict):
    id: str
    reproduced: bool
    rows: int
    rows_differing: int
    changes: list[Change]


def reproduce(run: Run, data: Path | None, bench: Bench) -> Reproduction:
    original = saved_config(run, data)
    overrides = {"dataset.path": str(data)} if data else {}
    config = load_config(run.path / files.CONFIG, overrides)
    problem = pose(config, load_data(config, bench.progress))
    check(config, problem)
    once = config.model_copy(update={"repeats": 1})  # the other seeds' predictions are not saved
    outcome = Outcome(once, problem, bench.fitter(once, problem, bench.jobs, bench.progress))
    saved = {
        part: load_predictions(run, part) for part in ("train", "validation") if part in run.metrics
    }
    differing = sum(_differing(old, outcome.parts.get(part)) for part, old in saved.items())
    return {
        "id": run.id,
        "reproduced": not differing,
        "rows": sum(map(len, saved.values())),
        "rows_differing": differing,
        "changes": list(_changes(run, original, config, problem.data.checksum)),
    }


def _differing(old: Predictions, new: Predictions | None) -> int:
    if new is None or old.classes != new.classes or not old.about["row"].equals(new.about["row"]):
        return len(old)
    same = (old.truth == new.truth) & np.isclose(old.predicted, new.predicted, _ROUNDING, 0)
    if old.probabilities is not None and new.probabilities is not None:
        same &= np.isclose(old.probabilities, new.probabilities, 0, _ROUNDING).all(axis=1)
    return int((~same).sum())


def _changes(run: Run, original: Config, config: Config, checksum: str) -> Iterator[Change]:
    data = run.record["data"]
    if checksum != data["checksum"]:
        message = f"its checksum was {data['checksum'][:12]}, and is now {checksum[:12]}"
        yield {"kind": "data", "message": message}
    for change in config_changes(original.plain(), config.plain()):
        message = f"{change['key']} was {change['base']}, and is now {change['new']}"
        yield {"kind": "config", "message": message}
    for name, now in library_versions().items():
        if (then := run.record.get("versions", {}).get(name)) != now:
            yield {"kind": "library", "message": f"{name} was {then}, and is now {now}"}
