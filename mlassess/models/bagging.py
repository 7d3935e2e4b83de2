"""Copies of a model, each fitted on its own random sample of the rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlassess.array_types import Bytes
from mlassess.config.model import Estimators, SampleSize
from mlassess.config.section import Section
from mlassess.models.base import Learner, Model, Training, pack_rows
from mlassess.progress import SILENT
from mlassess.threads import in_threads


class Bagging(Section):
    """Train copies of the model on random samples of the rows and average them."""

    n_estimators: Estimators = 10
    max_samples: SampleSize = 1.0
    bootstrap: bool = True
    oob_score: bool = False


class Baggable(Learner):
    """A model that takes `bagging`. A subclass gives `fit_one` and `join`, in place of `fit`."""

    bagging: Bagging | None = None

    def fit_one(self, training: Training) -> Model:
        raise NotImplementedError

    def join(self, members: Sequence[Any]) -> Model:
        """Models made by `fit_one`, as the members of one."""
        raise NotImplementedError

    def fit(self, training: Training) -> Model:
        bagging = self.bagging
        if bagging is None:
            return self.fit_one(training)
        n_rows, size = len(training.y), bagging.max_samples
        size = min(size, n_rows) if isinstance(size, int) else max(1, int(size * n_rows))

        def fit_member(index: int) -> tuple[Model, Bytes]:
            random = np.random.RandomState([training.seed, index])
            rows = np.sort(random.choice(n_rows, size, replace=bagging.bootstrap))
            sample = replace(
                training,
                X=training.X[rows],
                y=training.y[rows],
                weights=None if training.weights is None else training.weights[rows],
                groups=None if training.groups is None else training.groups[rows],
                seed=int(random.randint(2**31 - 1)),
                jobs=1,
                progress=SILENT,
            )
            return self.fit_one(sample), pack_rows(rows, n_rows)

        fitted = in_threads(fit_member, range(bagging.n_estimators), training.jobs)
        counted = training.progress.counting("Members", fitted, bagging.n_estimators)
        members, bags = zip(*counted, strict=True)
        model = self.join(members)
        model.in_bag = np.stack(bags)
        model.unconverged_after = max(one.unconverged_after or 0 for one in members) or None
        return model

    def describe(self) -> str:
        return f"{self.type}, a bag of {self.n_members:,}" if self.bagging else self.type

    @property
    def n_members(self) -> int:
        return self.bagging.n_estimators if self.bagging else 1

    @property
    def leaves_rows_out(self) -> bool:
        if self.bagging is None:
            return False
        size = self.bagging.max_samples
        takes_every_row = isinstance(size, float) and size == 1
        return self.bagging.bootstrap or not takes_every_row

    @property
    def reports_oob(self) -> bool:
        return self.oob_score or (self.bagging is not None and self.bagging.oob_score)
