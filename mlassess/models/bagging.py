"""Copies of a model, each fitted on its own random sample of the rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mlassess.config.model import Bagging
from mlassess.models.base import Fitted, Training, pack_rows
from mlassess.progress import SILENT
from mlassess.threads import in_threads


def fit_bagged(config: Bagging, fit: Callable[[Training], Fitted], training: Training) -> Fitted:
    n_rows, size = len(training.y), config.max_samples
    size = min(size, n_rows) if isinstance(size, int) else max(1, int(size * n_rows))

    def fit_member(index: int) -> tuple[Fitted, NDArray[np.uint8]]:
        random = np.random.RandomState([training.seed, index])
        rows = np.sort(random.choice(n_rows, size, replace=config.bootstrap))
        seed = int(random.randint(2**31 - 1))
        X, y = training.X[rows], training.y[rows]
        member = fit(replace(training, X=X, y=y, seed=seed, jobs=1, progress=SILENT))
        return member, pack_rows(rows, n_rows)

    members, in_bag = [], []
    training.progress.update("Members", 0, config.n_estimators)
    for member, rows in in_threads(fit_member, range(config.n_estimators), training.jobs):
        members.append(member)
        in_bag.append(rows)
        training.progress.update("Members", len(members), config.n_estimators)
    model = type(members[0].model).join([member.model for member in members])
    return Fitted(model, np.stack(in_bag), all(member.converged for member in members))
