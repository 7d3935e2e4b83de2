"""`compare`: is NEW really better or worse than BASE?"""

from typing import TYPE_CHECKING, NamedTuple

from mlassess.experiment.comparing import Scored, compare_scored
from mlassess.progress import Stopwatch
from mlassess.record import Comparison
from mlassess.store.lookup import model_run
from mlassess.store.run import SavedRun

if TYPE_CHECKING:
    from mlassess.experiment.new_rows import LabelledTable
    from mlassess.experiment.running import Runtime


class Compared(NamedTuple):
    result: Comparison
    base: SavedRun  # the runs that hold the predictions which were compared
    new: SavedRun


def compare(
    base: SavedRun,
    new: SavedRun,
    metric: str | None = None,
    margin: float = 0,
    require: str | None = None,
    on: "tuple[LabelledTable, Runtime] | None" = None,
) -> Compared:
    """On the runs' own validation rows or, with `on`, on those of a table that neither has seen."""
    if on is None:
        result = compare_scored(Scored.load(base), Scored.load(new), metric, margin, require)
        return Compared(result, base, new)

    # Only now, as comparing saved predictions needs no reader and no model.
    from mlassess.commands.evaluate import read_for, save_evaluation, score_table, unseen_by_all

    source, runtime = on
    tables = [read_for(model_run(run, runtime.runs_dir), source, runtime) for run in (base, new)]
    rows = unseen_by_all(tables, source)
    sides = [score_table(*both, runtime) for both in zip(tables, rows, strict=True)]
    result = compare_scored(sides[0], sides[1], metric, margin, require)
    if learnt := sides[0].assessment["rows"].get("learnt"):
        result["notes"].append(f"{learnt:,} rows are left out, as a model learnt from them.")
    result["notes"] += dict.fromkeys(one for side in sides for one in side.assessment["warnings"])
    base = save_evaluation(tables[0], sides[0], [], Stopwatch(), runtime)
    new = save_evaluation(tables[1], sides[1], [], Stopwatch(), runtime)
    result["base"]["evaluation"], result["new"]["evaluation"] = base.id, new.id
    return Compared(result, base, new)
