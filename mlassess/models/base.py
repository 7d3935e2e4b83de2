"""What a model is fitted on, and what a fitted one can do."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from mlassess.array_types import Array, Bytes, Codes, Floats, Indices, Mask, Matrix
from mlassess.config.model import ModelConfig, model_class
from mlassess.forest.trees import NodeSplit
from mlassess.progress import Progress

Outputs = Floats  # (rows, 1) for regression, (rows, classes) for classification
InBag = Bytes  # (members, ceil(rows / 8)): one bit for each row a member trained on


@dataclass(frozen=True)
class Training:
    X: Matrix
    y: Array  # (rows,): values, or class codes from 0
    n_classes: int  # 0 for regression
    unordered: list[int]  # the columns of X that are category codes
    seed: int
    jobs: int
    progress: Progress
    weights: Floats | None = None  # (rows,), with a mean of 1
    groups: Codes | None = None  # (rows,); new rows belong to none of them
    quantile: float = 0.5  # for a model whose loss is `quantile`
    monotone: dict[int, int] = field(default_factory=dict)  # by column of X: 1 rising, -1 falling

    def sample_weight(self, balanced: bool) -> Floats | None:
        """The rows' weights; if `balanced`, scaled so that each class weighs the same in all."""
        return balanced_weights(self.y, self.weights) if balanced else self.weights


def balanced_weights(y: Array, weights: Floats | None) -> Floats:
    """The rows' weights, scaled so that each class weighs the same in all."""
    weights = np.ones(len(y)) if weights is None else weights
    totals = np.bincount(y, weights)
    each_class = weights.sum() / np.count_nonzero(totals)
    return np.asarray(weights * each_class / np.where(totals, totals, 1)[y])


class HeldOut(NamedTuple):
    """An inner fold's rows, encoded as its training rows are."""

    X: Matrix
    y: Array
    weights: Floats


class TreeView(NamedTuple):
    """One tree, to be walked from its root."""

    root: Any
    split_at: Callable[[Any], NodeSplit | None]  # None at a leaf
    boosted: bool


class Model:
    """A fitted model: the mean of one or more members. It holds plain data only, as saved.

    A subclass sets `n_features` and `n_outputs`, and gives `each_member` and `to_files`.
    """

    n_features: int
    n_outputs: int  # 1 for regression, else the number of classes
    n_members: int = 1
    decides: bool = False  # whether `decide` gives the class, rather than the largest output
    # These two are known only after fitting, and are not saved.
    in_bag: InBag | None = None
    unconverged_after: int | None = None  # the epochs after which its loss was still falling

    def __getstate__(self) -> dict[str, Any]:
        """A cluster's worker sends back the data alone, without what was cached from it."""
        members = vars(type(self)).items()
        cached = [name for name, member in members if isinstance(member, cached_property)]
        return {name: value for name, value in vars(self).items() if name not in cached}

    def each_member(self, X: Matrix, jobs: int) -> Iterator[Outputs]:
        raise NotImplementedError

    def to_files(self) -> dict[str, bytes]:
        """By file name; each starts with `model.`."""
        raise NotImplementedError

    def predict(self, X: Matrix, jobs: int) -> Outputs:
        members = self.each_member(X, jobs)
        return sum(members, next(members)) / self.n_members

    def decide(self, X: Matrix) -> NDArray[np.int32]:
        """(rows,) of class codes, by a rule of the model's own."""
        raise NotImplementedError

    def predict_members(self, X: Matrix, jobs: int) -> Floats:
        """(members, rows, outputs)"""
        return np.stack(list(self.each_member(X, jobs)))

    def predict_with_oob(self, X: Matrix, jobs: int) -> tuple[Outputs, Outputs]:
        """For the training rows: the mean of all members, and of those that missed each row.

        The second is NaN for a row that every member saw.
        """
        assert self.in_bag is not None
        total = missed_total = misses = np.zeros((1, 1))
        for outputs, bits in zip(self.each_member(X, jobs), self.in_bag, strict=True):
            missed = ~unpack_rows(bits, X.shape[0])[:, None]
            total = total + outputs
            missed_total = missed_total + missed * outputs
            misses = misses + missed
        with np.errstate(invalid="ignore"):
            return total / self.n_members, missed_total / misses

    def first_tree(self) -> TreeView | None:
        return None

    @property
    def cost(self) -> int:
        """The work of predicting one row, in trees walked."""
        return self.n_members


class FitPath(Protocol):
    """Ever closer fits to the same rows, such as the rounds of boosting, made as they are needed.

    Several folds share a path, so no answer may depend on what was asked before.
    """

    def best_step(self, held_out: HeldOut) -> int:
        """Goes on until the held-out rows' loss stops falling, and gives where it was least."""

    def outputs_at(self, step: int, X: Matrix, jobs: int) -> Outputs: ...

    def model(self, settled: Any) -> Model:
        """The model with the parameters that `Learner.settled` gave."""


class _OneStep(NamedTuple):
    """The path of a model that has nothing to choose."""

    fitted: Model

    def best_step(self, held_out: HeldOut) -> int:
        return 0

    def outputs_at(self, step: int, X: Matrix, jobs: int) -> Outputs:
        return self.fitted.predict(X, jobs)

    def model(self, settled: Any) -> Model:
        return self.fitted


class Learner(ModelConfig):
    """A model's settings, with how it is fitted and loaded."""

    def fit(self, training: Training) -> Model:
        raise NotImplementedError

    @classmethod
    def load(cls, files: dict[str, bytes]) -> Model:
        """What `Model.to_files` saved. Raises ValueError unless it is safe to evaluate."""
        raise NotImplementedError

    def path(self, training: Training) -> FitPath:
        """A model that `is_tuned` gives the fits among which inner folds choose."""
        return _OneStep(self.fit(training))

    def settled(self, step: float | None, growth: float) -> Self:
        """These parameters, fixed at a step of the path.

        `step` is None if no rows could be held out. The model will have `growth` times the rows.
        """
        return self


def load_model(model_type: str, files: dict[str, bytes]) -> Model:
    """A saved model of that type. Raises ValueError unless it is safe to evaluate."""
    learner = model_class(model_type)
    if not issubclass(learner, Learner):
        raise ValueError(f"{model_type} is made of other models, and has no files of its own")
    return learner.load(files)


def pack_rows(rows: Indices, n_rows: int) -> Bytes:
    """One member's line of an InBag."""
    mask = np.zeros(n_rows, bool)
    mask[rows] = True
    return np.packbits(mask, bitorder="little")


def unpack_rows(bits: Bytes, n_rows: int) -> Mask:
    return np.unpackbits(bits, count=n_rows, bitorder="little").view(bool)
