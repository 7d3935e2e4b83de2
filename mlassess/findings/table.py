"""Findings about the table and its split, whatever the model. None reads a sealed row."""

from collections.abc import Collection
from typing import Any

from numpy.typing import NDArray

from mlassess.datasets.dataset import Dataset
from mlassess.findings import data_findings
from mlassess.record import Finding
from mlassess.splits.plan import SplitPlan


def table_findings(
    data: Dataset, plan: SplitPlan, target: NDArray[Any], silence: Collection[str] = ()
) -> list[Finding]:
    """`target` is (rows,) as the model learns it: floats, or class codes after dataset.positive."""
    split, table, clock = plan.split, data.columns[plan.features], plan.config.time_columns

    def suspects(code: str) -> list[str]:
        return [n for n in table if n not in clock and f"{code}:{n}" not in silence]

    findings = list(
        data_findings.leakage(
            table[suspects("leakage")], target, split.kept.train, plan.times, plan.groups
        )
    )
    if split.folds:
        last = split.folds[-1]
        findings += data_findings.duplicates(table, target, last.train, last.validation)
        if (times := plan.times) is not None:
            free = [n for n in suspects("drift") if not data_findings.is_date_part(table[n], times)]
            findings += data_findings.drift(table[free], last.train, last.validation)
        else:
            findings += data_findings.random_split_on_dates(data.columns)
    return [found for found in findings if found["code"] not in silence]
