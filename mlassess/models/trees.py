"""Single trees and forests, scikit-learn's and ours, all kept in the same compact arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mlassess.config.model import ExtraTrees, Forest, RandomForest, ScratchForest, Tree
from mlassess.forest.trees import Trees
from mlassess.models import archive
from mlassess.models.base import (
    Fitted,
    InBag,
    Matrix,
    Outputs,
    Training,
    balanced_weights,
    pack_rows,
)
from mlassess.progress import Progress
from mlassess.threads import in_threads


@dataclass(frozen=True)
class TreeModel:
    trees: Trees

    @property
    def n_members(self) -> int:
        return self.trees.n_trees

    @property
    def n_features(self) -> int:
        return self.trees.n_features

    @property
    def n_outputs(self) -> int:
        return self.trees.n_outputs

    def predict(self, X: Matrix, jobs: int) -> Outputs:
        return self.trees.predict(X, jobs)

    def predict_members(self, X: Matrix, jobs: int) -> NDArray[np.float64]:
        return self.trees.predict_per_tree(X, jobs)

    def predict_with_oob(self, X: Matrix, in_bag: InBag, jobs: int) -> tuple[Outputs, Outputs]:
        return self.trees.predict_with_oob(X, in_bag, jobs)

    def to_files(self) -> dict[str, bytes]:
        return archive.pack(self.trees.to_arrays())

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> Self:
        return cls(Trees.from_arrays(archive.unpack(files)))

    @classmethod
    def join(cls, models: Sequence["TreeModel"]) -> Self:
        return cls(Trees.concatenate([model.trees for model in models]))


def _parameters(config: Tree | Forest, training: Training) -> dict[str, Any]:
    parameters = config.model_dump(exclude={"type", "bagging", "oob_score"})
    # A count above what the table has means all of it, so one config suits any sample of the data.
    for name, most in zip(("max_samples", "max_features"), training.X.shape, strict=True):
        if isinstance(parameters.get(name), int):
            parameters[name] = min(parameters[name], most)
    if not training.n_classes:
        del parameters["class_weight"]
    return parameters


def fit_tree(config: Tree, training: Training) -> Fitted:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    estimator = DecisionTreeClassifier if training.n_classes else DecisionTreeRegressor
    tree = estimator(**_parameters(config, training), random_state=training.seed)
    X, y, weights = training.X, training.y, None
    absent = np.setdiff1d(np.arange(training.n_classes), y)
    if len(absent):
        # A bagged sample can lack a class. Rows of no weight keep its place among the outputs.
        weights = balanced_weights(y) if config.class_weight else np.ones(len(y))
        weights = np.append(weights, np.zeros(len(absent)))
        X, y = np.vstack([X, X[[0] * len(absent)]]), np.append(y, absent)
        tree.set_params(class_weight=None)
    [tree] = in_threads(lambda tree: tree.fit(X, y, sample_weight=weights), [tree], 1)
    return Fitted(TreeModel(Trees.from_sklearn(tree.tree_)))


def fit_library_forest(config: RandomForest | ExtraTrees, training: Training) -> Fitted:
    """The trees of scikit-learn's forest with this seed, grown as one-tree forests.

    That gives progress, a prompt Ctrl-C, and memory for only `jobs` of its 64-byte-a-node trees.
    """
    from sklearn import config_context, ensemble

    family = "RandomForest" if isinstance(config, RandomForest) else "ExtraTrees"
    estimator = getattr(ensemble, family + ("Classifier" if training.n_classes else "Regressor"))
    parameters = {**_parameters(config, training), "n_estimators": 1}

    def grow(index: int) -> tuple[Trees, NDArray[np.uint8]]:
        seeds = np.random.RandomState(training.seed)
        seeds.randint(np.iinfo(np.int32).max, size=index)  # those of the trees before this one
        with config_context(assume_finite=True):
            forest = estimator(**parameters, random_state=seeds).fit(training.X, training.y)
        in_bag = pack_rows(forest.estimators_samples_[0], len(training.y))
        return Trees.from_sklearn(forest.estimators_[0].tree_), in_bag

    grown = []
    training.progress.update("Trees", 0, config.n_estimators)
    for tree in in_threads(grow, range(config.n_estimators), training.jobs):
        grown.append(tree)
        training.progress.update("Trees", len(grown), config.n_estimators)
    trees, in_bag = zip(*grown, strict=True)
    model = TreeModel(Trees.concatenate(list(trees)))
    return Fitted(model, np.stack(in_bag) if config.bootstrap else None)


def compile_scratch_forest(progress: Progress) -> float:
    """Fits two rows, which loads every kernel. Gives the seconds spent compiling them."""
    from mlassess.forest.fitting import ForestSettings, fit_forest

    return fit_forest(
        np.eye(2),
        np.arange(2),
        ForestSettings(n_estimators=1),
        n_classes=0,
        seed=0,
        n_jobs=1,
        on_compile=lambda: progress.note("Compiling the forest. This happens once and is cached."),
    ).compile_seconds


def fit_scratch_forest(config: ScratchForest, training: Training) -> Fitted:
    from mlassess.forest.fitting import ForestSettings, fit_forest

    parameters = _parameters(config, training)
    by_sets = config.splitter == "sets"
    if by_sets:
        parameters["splitter"] = "best"
    shared = [field.name for field in fields(ForestSettings) if field.name in parameters]
    progress = training.progress
    progress.update("Trees", 0, config.n_estimators)
    forest = fit_forest(
        training.X,
        training.y,
        ForestSettings(**{name: parameters[name] for name in shared}),
        n_classes=training.n_classes,
        seed=training.seed,
        n_jobs=training.jobs,
        sample_weight=balanced_weights(training.y) if config.class_weight else None,
        categorical=training.unordered if by_sets else (),
        on_tree=lambda done: progress.update("Trees", done, config.n_estimators),
    )
    return Fitted(TreeModel(forest.trees), forest.in_bag)
