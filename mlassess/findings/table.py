"""Findings about the table and its split, whatever the model. None reads a sealed target."""

from collections.abc import Collection
from typing import Any

from numpy.typing import NDArray

from mlassess.datasets.dataset import Dataset
from mlassess.findings.drift import drift_from, profile, steady_columns
from mlassess.findings.leakage import leakage
from mlassess.findings.splitting import flattering_split
from mlassess.record import Finding
from mlassess.splits.choosing import Structures
from mlassess.splits.plan import SplitPlan
from mlassess.splits.units import find_columns


def table_findings(
    data: Dataset,
    plan: SplitPlan,
    target: NDArray[Any],
    structures: Structures | None,
    silence: Collection[str] = (),
    out_of_bag: bool = False,
) -> list[Finding]:
    """What the rows and their split show.

    `target` is (rows,) as the model learns it: floats, or class codes after dataset.positive.
    `out_of_bag` says that there are no validation rows, and the run is judged out of bag.
    """
    split, table = plan.split, data.columns[plan.features]
    clock = find_columns(data, plan.config.time_columns, "split.column")

    def suspects(code: str, names: list[str]) -> list[str]:
        return [name for name in names if name not in clock and f"{code}:{name}" not in silence]

    leaky = table[suspects("leakage", plan.features)]
    findings = list(leakage(leaky, target, split.kept.train, plan.times, plan.groups))
    if structures and (split.folds or out_of_bag):
        findings += flattering_split(plan, structures)
    if split.folds and plan.times is not None:  # at random, the sides differ by chance alone
        steady, last = table[suspects("drift", steady_columns(table, plan.times))], split.folds[-1]
        before = after = None
        if plan.groups is not None:
            before, after = plan.groups[last.train], plan.groups[last.validation]
        training = profile(steady.take(last.train), before)
        findings += drift_from(training, steady.take(last.validation), "validation", after)
    return [found for found in findings if found["code"] not in silence]
