"""`compare`: is NEW really better or worse than BASE?"""

from typing import TYPE_CHECKING, NamedTuple

from mlassess.experiment.comparing import Scored, compare_scored
from mlassess.progress import Stopwatch
from mlassess.record import Comparison
from mlassess.store.lookup import model_run
from mlassess.store.run import Run

if TYPE_CHECKING:
    from mlassess.experiment.new_rows import Source
    from mlassess.experiment.running import Runtime


class Compared(NamedTuple):
    result: Comparison
    base: Run  # the runs that hold the predictions which were compared
    new: Run


def compare(
    base: Run,
    new: Run,
    metric: str | None = None,
    margin: float = 0,
    require: str | None = None,
    on: "tuple[Source, Runtime] | None" = None,
) -> Compared:
    """On the runs' own validation rows or, with `on`, on those of a table that neither has seen."""
    if on is None:
        result = compare_scored(Scored.load(base), Scored.load(new), metric, margin, require)
        return Compared(result, base, new)

    # Only now, as comparing saved predictions needs no reader and no model.
    from mlassess.commands.evaluate import save_evaluation
    from mlassess.experiment.new_rows import assess_new_rows, read_for, unseen_by_all

    source, runtime = on
    base, new = model_run(base, runtime.runs_dir), model_run(new, runtime.runs_dir)
    tables = [read_for(run, source, runtime) for run in (base, new)]
    rows = unseen_by_all(tables, source)
    found = [assess_new_rows(*both, runtime) for both in zip(tables, rows, strict=True)]
    sides = Scored(base.record, *found[0]), Scored(new.record, *found[1])
    result = compare_scored(*sides, metric, margin, require)
    if learnt := found[0][0]["rows"].get("learnt"):
        result["notes"].append(f"{learnt:,} rows are left out, as a model learnt from them.")
    saved = [
        save_evaluation(table, scored, *assessed, [], Stopwatch(), runtime)
        for table, scored, assessed in zip(tables, rows, found, strict=True)
    ]
    result["base"]["evaluation"], result["new"]["evaluation"] = saved[0].id, saved[1].id
    return Compared(result, saved[0], saved[1])
