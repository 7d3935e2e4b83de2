"""How much worse a model gets when a column is shuffled, on rows that it has not seen."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mlassess.assessment.importance import importances
from mlassess.assessment.predictions import Predictions
from mlassess.inspection.probing import Probe
from mlassess.models.base import Outputs
from mlassess.progress import SILENT, Progress
from mlassess.record import Importance
from mlassess.splits.dividing import Indices
from mlassess.workflow.predictor import Predictor


@dataclass(frozen=True)
class Unseen:
    """A model, and rows that it has not seen."""

    predictor: Predictor
    table: pd.DataFrame
    predictions: Predictions

    def sample(self, size: int) -> "Unseen":
        rows = np.sort(np.random.RandomState(0).permutation(len(self.table))[:size])
        return replace(self, table=self.table.iloc[rows], predictions=self.predictions.take(rows))

    @property
    def cost_of_a_row(self) -> int:
        """In trees walked. A wide row also takes time to copy."""
        pipelines = self.predictor.pipelines
        return sum(one.model.cost + len(one.features.names) // 10 for one in pipelines)

    def importance(
        self,
        metric: str,
        groups: dict[str, list[str]],
        shuffles: int,
        jobs: int = 1,
        progress: Progress = SILENT,
    ) -> tuple[list[Importance], str]:
        """Of each group of columns, the largest first; and the intervals' method in words."""
        probe = Probe(self.predictor, self.table, jobs)

        def decided(outputs: Outputs, table: pd.DataFrame) -> Predictions:
            return self.predictions.with_outputs(outputs, self.predictor.decide(outputs, table))

        def after_shuffling(names: list[str], order: Indices) -> Predictions:
            table = self.table.copy(deep=False)
            table[names] = table[names].iloc[order].set_axis(table.index)
            return decided(probe.shuffled(names, order), table)

        # Every column gets the same shuffles, so that chance does not reorder them.
        random = np.random.RandomState(1)
        orders = [random.permutation(len(self.table)) for _ in range(shuffles)]
        counted = progress.counting("Shuffling columns", groups.values(), len(groups))
        shuffled = ([after_shuffling(names, order) for order in orders] for names in counted)
        original = decided(probe.untouched, self.table)
        estimates, units = importances(metric, original, orders, shuffled)
        ranked = [
            Importance(column=column, value=one["value"], low=one["low"], high=one["high"])
            for column, one in zip(groups, estimates, strict=True)
        ]
        # A column without which the metric is undefined matters most of all.
        ranked.sort(key=lambda one: -np.inf if one["value"] is None else -one["value"])
        return ranked, units.method
