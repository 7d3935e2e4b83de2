"""What is usual for a run's columns and predictions, and how far new rows are from that."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from mlassess.array_types import Codes, Floats
from mlassess.errors import quote
from mlassess.experiment.memory import load_summary
from mlassess.experiment.saved import load_predictions
from mlassess.findings import drift
from mlassess.findings.drift import Levels, TrainingProfile
from mlassess.findings.shifts import Clustering, find_shift
from mlassess.record import ColumnShift, PredictionShift, headline_part
from mlassess.store import files
from mlassess.store.run import SavedRun, has_file, read_table
from mlassess.workflow.predictor import Predictor

# The chance of a false alarm in a batch. Predictions get little of it: their reference is only the
# held-out rows, whose sampling error would raise the same alarm for every batch.
_COLUMN_ALARMS, _PREDICTION_ALARMS = 0.04, 0.001
_SHUFFLED_ROWS, _MOST_SHUFFLES = 300, 100
_FEWEST_PERIODS = 6
_DECILES = np.arange(1, 10) / 10


class Reference:
    """A run's profile of its training columns, and the held-out rows that it kept."""

    def __init__(self, run: SavedRun, predictor: Predictor, jobs: int) -> None:
        self.part = headline_part(run.record)
        self.scored = load_predictions(run, self.part)
        kept = read_table(run, files.ROWS)
        self.rows = drift.sample_of(kept[predictor.columns], None)[0]
        lines = self.scored if self.part == "validation" else load_predictions(run, "train")
        self.about = lines.about
        self.outputs = predictor.outputs(self.rows, jobs)
        self.importance = _importance(predictor, self.rows, jobs)
        self.profile = self._profile(run)

    def _profile(self, run: SavedRun) -> TrainingProfile:
        if has_file(run, files.TRAINING):
            return load_summary(run).profile
        times = self._of_kept(self.about.get("time"))
        steady = self.rows[drift.steady_columns(self.rows, times)]
        return drift.profile(steady, self._of_kept(self.about.get("group")), times)

    def _of_kept(self, values: pd.Series | None) -> Codes | None:
        return None if values is None else values.to_numpy()[self.rows.index]

    def clustering(self, n_rows: int, n_sampled: int, groups: Codes | None) -> Clustering:
        """`groups` are of the sample. Without them, new groups are as large as held-out ones."""
        size, periods = drift.group_size(groups), None
        if groups is None and "group" in self.about:
            whole = min(n_rows, drift.group_size(self.about["group"].to_numpy()))
            size = max(1, whole * n_sampled / n_rows)
        if "time" in self.about:
            count = max(_FEWEST_PERIODS, len(self.about) // max(2, n_rows))
            periods = pd.Series(drift.periods_of(self.about["time"].to_numpy(), count))
        return Clustering(self._of_kept(self.about.get("group")), self._of_kept(periods), size)

    def column_shifts(
        self, new: pd.DataFrame, clustering: Clustering, seen: Mapping[str, list[str] | None]
    ) -> list[ColumnShift]:
        """The most important first. Of a column that follows time, only missing values count."""
        later = drift.later_dates(self.profile, new)
        shifts: list[ColumnShift] = []
        for name, importance in self.importance.items():
            training, held_out = self.profile, self.rows[name]
            if name in later or name not in training.columns:
                only_missing = Levels(missing=float(held_out.isna().mean()), shares={})
                training = training.model_copy(update={"columns": {name: only_missing}})
            # Half of the chance of a false alarm is spent evenly, and half where it matters most.
            alarms = _COLUMN_ALARMS * (importance + 1 / len(self.importance)) / 2
            shift = find_shift(training, held_out, new[name], clustering, alarms, seen.get(name))
            shifts.append({"column": name, "importance": importance, **shift})
        return shifts

    def prediction_shift(self, outputs: Floats, clustering: Clustering) -> PredictionShift:
        """Against the held-out predictions, and the saved model's own of those rows.

        After a refit the first are another model's, and the second are of rows that it learnt.
        """
        scored = self.scored
        before, own, new = map(self._summarised, (scored.outputs, self.outputs, outputs))
        groups = scored.about["group"].to_numpy() if "group" in scored.about else None
        training = drift.profile(before, groups)
        swings = {"within_periods": self._seasonality(clustering)}
        columns = {name: one.model_copy(update=swings) for name, one in training.columns.items()}
        training = training.model_copy(update={"columns": columns})
        clustering = replace(clustering, profiled_periods=1)
        # Predictions of learnt rows alone say too little of what is usual.
        alarms = 0 if self.part == "train" else _PREDICTION_ALARMS / len(columns)
        shifts = [find_shift(training, own[name], new[name], clustering, alarms) for name in new]
        at = max(range(len(shifts)), key=lambda i: (shifts[i]["drifted"], shifts[i]["distance"]))
        usual_deciles, deciles = (one.iloc[:, 0].quantile(_DECILES) for one in (before, new))
        shift: PredictionShift = {
            "of": new.columns[0],
            "usual_deciles": usual_deciles.tolist(),
            "deciles": deciles.tolist(),
            **shifts[at],
        }
        if "change" in shift:
            shift["change"] = f"{new.columns[at]} {shift['change']}"
        return shift

    def _summarised(self, outputs: Floats) -> pd.DataFrame:
        classes = self.scored.classes
        word = "score" if self.scored.are_scores else "probability"
        if len(classes) > 2:
            likeliest = pd.Categorical.from_codes(outputs.argmax(axis=1), classes)
            return pd.DataFrame({f"highest {word}": outputs.max(axis=1), "class": likeliest})
        name = f"{word} of {quote(classes[1])}" if classes else "prediction"
        return pd.DataFrame({name: outputs[:, -1]})

    def _seasonality(self, clustering: Clustering) -> float:
        """How much predictions follow the period: as much as the columns behind them do."""
        if clustering.periods is None:
            return 0.0
        by_column = {
            name: clustering.correlations(self.profile.columns[name], self.rows[name])[1]
            for name in self.importance.keys() & self.profile.columns.keys()
        }
        variances = {name: share**2 for name, share in self.importance.items()}
        seasonal = sum(one * by_column.get(name, 1.0) for name, one in variances.items())
        return seasonal / (sum(variances.values()) or 1)


def _importance(predictor: Predictor, rows: pd.DataFrame, jobs: int) -> dict[str, float]:
    """Each column's share of how far shuffling moves the outputs, from the largest.

    In a wide table, neighbouring columns are shuffled together and get equal shares.
    """
    rows = rows.sample(min(len(rows), _SHUFFLED_ROWS), random_state=0).reset_index(drop=True)
    others = rows.sample(frac=1, random_state=1).reset_index(drop=True)
    original = predictor.outputs(rows, jobs)
    moved = pd.Series(0.0, rows.columns)
    for names in np.array_split(rows.columns.to_numpy(), min(rows.shape[1], _MOST_SHUFFLES)):
        shuffled = rows.copy()
        shuffled[names] = others[names]
        moved[names] = np.abs(predictor.outputs(shuffled, jobs) - original).mean() / len(names)
    shares = (moved / (moved.sum() or 1)).sort_values(ascending=False, kind="stable")
    return {name: float(share) for name, share in shares.items()}
