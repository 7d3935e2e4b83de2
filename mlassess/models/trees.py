"""Our own forest, and scikit-learn's tree and forests, all kept in the same compact arrays."""

import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from mlassess.array_types import Bytes, Floats, Matrix
from mlassess.config.model import (
    Estimators,
    Fraction,
    MaxFeatures,
    OpenFraction,
    Problems,
    SampleSize,
)
from mlassess.config.section import Count, NonNegative, expecting
from mlassess.forest import compiling
from mlassess.forest.ensemble import ForestSettings, fit_forest
from mlassess.forest.sampling import Sampler
from mlassess.forest.trees import Trees
from mlassess.metrics import Task
from mlassess.models import archive
from mlassess.models.bagging import Baggable
from mlassess.models.base import InBag, Learner, Model, Outputs, Training, TreeView, pack_rows
from mlassess.progress import Progress
from mlassess.threads import in_threads

TwoOrMore = Annotated[int, Field(ge=2, lt=2**31)]
LeafRows = Annotated[Count | OpenFraction, expecting("a number of rows, or a fraction below 1")]
SplitRows = Annotated[TwoOrMore | Fraction, expecting("2 rows or more, or a fraction up to 1.0")]

_COMPILING = "Compiling the forest. This happens once and is cached."
_OF_FORESTS = ("n_estimators", "bootstrap", "max_samples")  # and not of their trees
_CRITERIA = {
    "regression": ("squared_error", "absolute_error", "poisson"),
    "classification": ("gini", "entropy", "log_loss"),
}


class TreeModel(Model):
    def __init__(self, trees: Trees, in_bag: InBag | None = None) -> None:
        self.trees, self.in_bag = trees, in_bag
        self.n_features, self.n_outputs = trees.n_features, trees.n_outputs
        self.n_members = trees.n_trees

    def predict(self, X: Matrix, jobs: int) -> Outputs:
        return self.trees.predict(X, jobs)

    def predict_members(self, X: Matrix, jobs: int) -> Floats:
        return self.trees.predict_per_tree(X, jobs)

    def predict_with_oob(self, X: Matrix, jobs: int) -> tuple[Outputs, Outputs]:
        assert self.in_bag is not None
        return self.trees.predict_with_oob(X, self.in_bag, jobs)

    def to_files(self) -> dict[str, bytes]:
        return archive.pack(self.trees.to_arrays())

    def first_tree(self) -> TreeView:
        return TreeView(self.trees.root(0), self.trees.split_at, boosted=False)


class TreeLearner(Learner):
    """What every model of whole trees shares."""

    max_depth: Count | None = None
    min_samples_leaf: LeafRows = 1
    min_samples_split: SplitRows = 2
    max_features: MaxFeatures = None

    @classmethod
    def load(cls, files: dict[str, bytes]) -> Model:
        return TreeModel(Trees.from_arrays(archive.unpack(files)))

    def parameters(self, training: Training) -> dict[str, Any]:
        """As scikit-learn's estimators take them. Class weights go in with the rows' weights."""
        parameters = self.model_dump(exclude={"type", "bagging", "oob_score", "class_weight"})
        # A count above what the table has means all of it, so one config suits any sample.
        for name, most in zip(("max_samples", "max_features"), training.X.shape, strict=True):
            if isinstance(parameters.get(name), int):
                parameters[name] = min(parameters[name], most)
        return parameters


class ForestLearner(TreeLearner):
    n_estimators: Estimators = 100
    bootstrap: bool = True
    max_samples: SampleSize | None = None

    def with_defaults(self, task: Task) -> Self:
        unset = "max_features" not in self.model_fields_set
        share = "sqrt" if task == "classification" and unset else 1.0
        return super().with_defaults(task)._filled(max_features=share)

    def problems(self, task: Task) -> Problems:
        yield from super().problems(task)
        if self.max_samples is not None and not self.bootstrap:
            yield ("max_samples",), "this needs model.bootstrap: true. Set that, or remove it."

    def describe(self) -> str:
        return f"{self.type}, {self.n_estimators:,} tree{'s' * (self.n_estimators > 1)}"

    @property
    def n_members(self) -> int:
        return self.n_estimators

    @property
    def leaves_rows_out(self) -> bool:
        return self.bootstrap


class _LibraryTrees(TreeLearner):
    """Models whose trees scikit-learn grows, with the parameters that only those have."""

    criterion: str | None = None
    max_leaf_nodes: TwoOrMore | None = None
    min_impurity_decrease: NonNegative = 0.0
    ccp_alpha: NonNegative = 0.0

    keeps_monotone: ClassVar[bool] = True

    def unfitted_tree(self, training: Training, seed: int) -> Any:
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        estimator = DecisionTreeClassifier if training.n_classes else DecisionTreeRegressor
        given = self.parameters(training).items()
        parameters = {name: value for name, value in given if name not in _OF_FORESTS}
        monotone = [training.monotone.get(feature, 0) for feature in range(training.X.shape[1])]
        constraints = monotone if any(monotone) else None
        return estimator(**parameters, monotonic_cst=constraints, random_state=seed)

    def start_up(self, progress: Progress) -> float:
        import_module("sklearn.tree")
        return compiling.load(["predictor"], lambda: progress.note(_COMPILING))

    def with_defaults(self, task: Task) -> Self:
        return super().with_defaults(task)._filled(criterion=_CRITERIA[task][0])

    def problems(self, task: Task) -> Problems:
        yield from self._check_choice("criterion", task, _CRITERIA[task])
        yield from super().problems(task)

    @property
    def count_parameter(self) -> str | None:
        return "criterion" if self.criterion == "poisson" else None


class DecisionTree(Baggable, _LibraryTrees):
    """One decision tree."""

    type: Literal["tree"]
    splitter: Literal["best", "random"] = "best"

    def fit_one(self, training: Training) -> Model:
        tree = self.unfitted_tree(training, training.seed)
        X, y = training.X, training.y
        weights = training.sample_weight(balanced=bool(self.class_weight))
        absent = np.setdiff1d(np.arange(training.n_classes), y)
        if len(absent):
            # A bagged sample can lack a class. Rows of no weight keep its place among the outputs.
            weights = np.ones(len(y)) if weights is None else weights
            weights = np.append(weights, np.zeros(len(absent)))
            X = np.vstack([X, X[[0] * len(absent)]])
            y = np.append(y, absent)
        [tree] = in_threads(lambda tree: tree.fit(X, y, sample_weight=weights), [tree], 1)
        return TreeModel(Trees.from_sklearn(tree.tree_))

    def join(self, members: Sequence[TreeModel]) -> Model:
        return TreeModel(Trees.concatenate([member.trees for member in members]))


class _LibraryForest(ForestLearner, _LibraryTrees):
    splitter: ClassVar[str]

    def fit(self, training: Training) -> Model:
        """The trees of scikit-learn's forest with this seed, grown one by one.

        That gives progress, a prompt Ctrl-C, and memory for only `jobs` of its large trees.
        """
        from sklearn import config_context

        X, y = training.X, training.y
        weights = training.sample_weight(balanced=bool(self.class_weight))
        n_draws = self._n_draws(len(y))
        # scikit-learn draws rows by their weight, which leaves no heavy row out of bag.
        sampler = Sampler(y, weights, n_draws)
        random = np.random.RandomState(training.seed)
        seeds = random.randint(np.iinfo(np.int32).max, size=self.n_estimators)

        def grow(index: int) -> tuple[Trees, Bytes]:
            if n_draws and weights is None:
                bag = np.random.RandomState(seeds[index]).randint(len(y), size=n_draws)
                drawn_weights = None
            else:
                bag, drawn_weights, _ = sampler.draw(np.random.default_rng([training.seed, index]))
            tree = self.unfitted_tree(training, seeds[index]).set_params(splitter=self.splitter)
            with config_context(assume_finite=True):
                tree.fit(X, y, sample_weight=np.bincount(bag, drawn_weights, len(y)))
            return Trees.from_sklearn(tree.tree_), pack_rows(bag, len(y))

        with warnings.catch_warnings():  # undoes what the threads' own uses of it leave behind
            grown = in_threads(grow, range(self.n_estimators), training.jobs)
            counted = training.progress.counting("Trees", grown, self.n_estimators)
            trees, bags = zip(*counted, strict=True)
        return TreeModel(Trees.concatenate(trees), np.stack(bags) if self.bootstrap else None)

    def _n_draws(self, n_rows: int) -> int | None:
        """How many rows a tree draws; None without a bootstrap."""
        if not self.bootstrap:
            return None
        size = self.max_samples or n_rows
        return min(size, n_rows) if isinstance(size, int) else max(1, int(size * n_rows))


class RandomForest(_LibraryForest):
    """scikit-learn's random forest."""

    type: Literal["random_forest"]

    splitter: ClassVar[str] = "best"


class ExtraTrees(_LibraryForest):
    """scikit-learn's extremely randomised trees."""

    type: Literal["extra_trees"]
    bootstrap: bool = False

    splitter: ClassVar[str] = "random"


class ScratchForest(ForestLearner):
    """The from-scratch forest. `splitter: sets` is `best`, plus splits on sets of categories."""

    type: Literal["scratch_forest"]
    splitter: Literal["best", "random", "sets"] = "best"

    def start_up(self, progress: Progress) -> float:
        return compiling.load(on_compile=lambda: progress.note(_COMPILING))

    def fit(self, training: Training) -> Model:
        parameters = self.parameters(training)
        by_sets = self.splitter == "sets"
        if by_sets:
            parameters["splitter"] = "best"
        progress = training.progress
        progress.update("Trees", 0, self.n_estimators)
        forest = fit_forest(
            training.X,
            training.y,
            ForestSettings(**parameters),
            n_classes=training.n_classes,
            seed=training.seed,
            n_jobs=training.jobs,
            sample_weight=training.sample_weight(balanced=bool(self.class_weight)),
            categorical=training.unordered if by_sets else (),
            on_tree=lambda done: progress.update("Trees", done, self.n_estimators),
        )
        return TreeModel(forest.trees, forest.in_bag)
