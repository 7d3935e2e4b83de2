"""Predictions for a set of rows, and the table they are saved as."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mlassess.array_types import Array, Floats, Indices, Mask

_ABOUT = ("row", "key", "id", "fold", "time", "group", "weight", "exposure", "quantile")
_ABOUT_FORECASTS = ("series", "origin", "step", "naive_error")


def decide(outputs: Floats, threshold: float | Floats | None = None) -> Array:
    """Outputs (rows, 1 or classes) to values or class codes. At the threshold a row is positive."""
    if outputs.shape[1] == 1:
        return outputs[:, 0]
    if threshold is None:
        return np.asarray(outputs.argmax(axis=1), np.int32)
    return (outputs[:, 1] >= threshold).astype(np.int32)


def weights_of(about: pd.DataFrame) -> Floats:
    """(rows,): the rows' weights, scaled to a mean of 1. All are 1 if there are none."""
    if "weight" not in about:
        return np.ones(len(about))
    weights: Floats = about["weight"].to_numpy(np.float64)
    return weights / weights.mean() if weights.any() else weights


@dataclass(frozen=True)
class Predictions:
    """With two classes, the second is the positive one."""

    about: pd.DataFrame  # row, and those others of _ABOUT that apply
    truth: Array  # values, or codes into classes
    predicted: Array
    classes: list[str]  # empty for regression
    probabilities: Floats | None = None  # (rows, classes)
    are_scores: bool = False  # a margin model's: they rank rows, but are no probabilities

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def outputs(self) -> Floats:
        """(rows, 1) of values, or (rows, classes)."""
        return self.predicted[:, None] if self.probabilities is None else self.probabilities

    @property
    def weights(self) -> Floats:
        return weights_of(self.about)

    @property
    def exposures(self) -> Floats:
        """(rows,): what each truth and prediction is a total over. All are 1 if there are none."""
        return np.asarray(self.about.get("exposure", np.ones(len(self))), np.float64)

    @property
    def quantile(self) -> float | None:
        """The one that is predicted, if any."""
        is_known = "quantile" in self.about and len(self)
        return float(self.about["quantile"].iloc[0]) if is_known else None

    def take(self, rows: Array) -> "Predictions":
        return replace(
            self,
            about=self.about.iloc[rows].reset_index(drop=True),
            truth=self.truth[rows],
            predicted=self.predicted[rows],
            probabilities=None if self.probabilities is None else self.probabilities[rows],
        )

    def with_outputs(self, outputs: Floats, predicted: Array) -> "Predictions":
        return replace(self, predicted=predicted, probabilities=outputs if self.classes else None)

    def guessing(self, constants: Floats) -> "Predictions":
        """A baseline's. `constants` is (outputs,) or (rows, outputs), for a unit of exposure."""
        outputs = constants * self.exposures[:, None]
        return replace(self.with_outputs(outputs, decide(outputs)), are_scores=False)

    def at_threshold(self, threshold: float) -> "Predictions":
        assert self.probabilities is not None
        return replace(self, predicted=decide(self.probabilities, threshold))

    def to_frame(self) -> pd.DataFrame:
        columns = {"truth": self.truth, "prediction": self.predicted}
        if self.classes:
            columns = {k: pd.Categorical.from_codes(v, self.classes) for k, v in columns.items()}
        if self.probabilities is not None:
            prefix = "score" if self.are_scores else "probability"
            names = [f"{prefix}_{label}" for label in self.classes]
            columns.update(zip(names, self.probabilities.T, strict=True))
        return pd.concat([self.about, pd.DataFrame(columns)], axis=1)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, classes: list[str]) -> "Predictions":
        about = frame[[name for name in _ABOUT + _ABOUT_FORECASTS if name in frame]]
        if not classes:
            return cls(about, frame["truth"].to_numpy(), frame["prediction"].to_numpy(), [])
        truth, predicted = (
            frame[name].astype("category").cat.set_categories(classes).cat.codes.to_numpy(np.int32)
            for name in ("truth", "prediction")
        )
        for prefix in ("probability", "score"):
            names = [f"{prefix}_{label}" for label in classes]
            if names[0] in frame:
                outputs = frame[names].to_numpy()
                return cls(about, truth, predicted, classes, outputs, prefix == "score")
        return cls(about, truth, predicted, classes)


def fingerprint(*arrays: Array) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array, "<f8").data)
    return digest.hexdigest()[:16]


def worst_rows(predictions: Predictions) -> Indices:
    """The wrong rows, starting with the largest error or the most confident mistake."""
    truth, predicted = predictions.truth, predictions.predicted
    wrong = np.flatnonzero(truth != predicted)
    if not predictions.classes:
        return wrong[np.argsort(-np.abs(truth - predicted)[wrong], kind="stable")]
    if predictions.probabilities is None:
        return wrong
    return wrong[np.argsort(-predictions.probabilities[wrong, predicted[wrong]], kind="stable")]


def ruled_out(predictions: Predictions) -> Mask:
    """(rows,): where a deviance is infinite, as the expected amount is too low for the true one."""
    predicted = predictions.predicted
    return np.asarray((predicted < 0) | ((predicted == 0) & (predictions.truth > 0)))
