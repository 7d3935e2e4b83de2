"""Our own forest."""

from typing import Literal

from mlassess.forest import compiling
from mlassess.forest.ensemble import ForestSettings, fit_forest
from mlassess.models.base import Model, Training
from mlassess.models.trees import COMPILING, ForestLearner, TreeModel
from mlassess.progress import Progress


class ScratchForest(ForestLearner):
    """The from-scratch forest. `splitter: sets` is `best`, plus splits on sets of categories."""

    type: Literal["scratch_forest"]
    splitter: Literal["best", "random", "sets"] = "best"

    def start_up(self, progress: Progress) -> float:
        return compiling.load(on_compile=lambda: progress.note(COMPILING))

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
