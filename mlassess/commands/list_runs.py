"""`list`: the saved runs, in order of age or of a score."""

import math
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from mlassess.errors import UserError, quote, suggest
from mlassess.metrics import METRICS
from mlassess.store import lookup, promotions
from mlassess.store.run import SavedRun


class RunList(NamedTuple):
    runs: list[SavedRun]
    unreadable: list[str]  # why each of the other folders cannot be read
    same_rows: bool  # whether the runs that were ranked share their validation rows


def list_runs(runs_dir: Path, sort: str | None = None) -> RunList:
    """Oldest first, or best first by a validation score; runs without that score come last."""
    runs, problems = lookup.list_runs(runs_dir)
    for name, run_id in promotions.promoted_runs(runs_dir).items():
        for run in (run for run in runs if run.id == run_id):
            run.record.setdefault("promoted", []).append(name)
    if sort is None:
        return RunList(runs, list(problems.values()), True)
    if sort not in METRICS:
        raise UserError(f"--sort: {quote(sort)} is not a metric. {suggest(sort, METRICS)}")

    def badness(run: SavedRun) -> float:
        value = run.metrics.get("validation", {}).get(sort, {"value": None})["value"]
        return math.inf if value is None else METRICS[sort].badness(value)

    ranked = [run.record["fingerprints"] for run in runs if badness(run) < math.inf]
    distinct = {tuple(sorted(prints.items())): prints for prints in ranked}.values()
    same_rows = all(_same_rows(*both) for both in combinations(distinct, 2))
    return RunList(sorted(runs, key=badness), list(problems.values()), same_rows)


def _same_rows(first: dict[str, str], second: dict[str, str]) -> bool:
    """As `compare` pairs rows: by id if both runs have one, else by content or by place."""
    shared = first.keys() & second.keys()
    ways = {"by_id"} if "by_id" in shared else shared & {"by_key", "by_row", "validation"}
    return any(first[way] == second[way] for way in ways)
