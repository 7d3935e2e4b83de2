"""How often the 95% intervals hold the truth, on simulated predictions whose truth is known.

Run with `python -m benchmarks.coverage [DRAWS]`. Every draw is seeded.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice, repeat

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit
from scipy.stats import norm
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

from mlassess.assessment.comparison import difference, verdict
from mlassess.assessment.intervals import scores_with_intervals
from mlassess.assessment.predictions import Predictions, decide
from mlassess.assessment.statistics import values
from mlassess.findings.model import unreliable_interval

METRICS = {"regression": ["rmse"], "classification": ["accuracy", "f1", "roc_auc"]}
POPULATION = 4_000_000
FOLDS = 5
LEAST_COVERAGE = 0.92

Sample = dict[str, Predictions]  # by task
Truth = dict[str, float]  # by metric
# A structure gives a table about the rows, and a source of standard normals with its dependence.
Noise = Callable[[], np.ndarray]
Structure = Callable[[np.random.Generator, int], tuple[dict[str, np.ndarray], Noise]]


def independent(random, rows):
    return {}, lambda: random.normal(size=rows)


def grouped(groups: int, shared: float = 0.5, uneven: bool = False) -> Structure:
    def structure(random, rows):
        shares = random.lognormal(0, 1, groups) if uneven else np.ones(groups)
        group = random.choice(groups, rows, p=shares / shares.sum())

        def noise():
            own = np.sqrt(1 - shared) * random.normal(size=rows)
            return np.sqrt(shared) * random.normal(size=groups)[group] + own

        return {"group": group}, noise

    return structure


def autocorrelated(rho: float) -> Structure:
    def structure(random, rows):
        def noise():
            steps = np.sqrt(1 - rho**2) * random.normal(size=rows)
            return lfilter([1], [1, -rho], steps, zi=[rho * random.normal()])[0]

        return {"time": np.arange(rows, dtype=float)}, noise

    return structure


def classified(about, truth, chance) -> Predictions:
    outputs = np.column_stack([1 - chance, chance])
    return Predictions(about, truth, decide(outputs), ["0", "1"], outputs)


def scores_of(sample: Sample) -> Truth:
    return {name: values([name], sample[task])[name] for task in METRICS for name in METRICS[task]}


@dataclass(frozen=True)
class Simulated:
    """Predictions whose errors, and whose signal, have the structure's dependence."""

    name: str
    rows: int
    structure: Structure
    positives: float = 0.3
    heavy_tails: bool = False
    share_of_draws: float = 1

    def draws(self, random) -> Iterator[tuple[Sample, Truth, Predictions | None]]:
        """A sample, its true scores, and an equally good model's predictions of its values."""
        # Dependence leaves each row's own distribution alone, so independent rows give the truth.
        truth = scores_of(self.sample(random, POPULATION, independent)[0])
        while True:
            sample, rival = self.sample(random, self.rows, self.structure)
            yield sample, truth, rival

    def sample(self, random, rows, structure) -> tuple[Sample, Predictions]:
        columns, noise = structure(random, rows)
        about = pd.DataFrame({"row": np.arange(rows), **columns})
        errors, rivals = (np.sinh(1.2 * noise()) if self.heavy_tails else noise() for _ in range(2))
        signal, cut = noise(), norm.isf(self.positives)
        labels = (0.8 * signal + 0.6 * noise() > cut).astype(np.int32)
        chance = expit((0.8 * signal - cut) * 1.7 / 0.6)
        regression = Predictions(about, signal, signal + errors, [])
        sample = {"regression": regression, "classification": classified(about, labels, chance)}
        return sample, replace(regression, predicted=signal + rivals)


@dataclass(frozen=True)
class TreeFolds:
    """Fully grown trees on pooled folds. The truth is the same trees' score on fresh rows."""

    name: str
    rows: int
    share_of_draws: float = 1

    def draws(self, random) -> Iterator[tuple[Sample, Truth, None]]:
        fold = np.arange(self.rows) % FOLDS
        fresh_fold = np.arange(40 * self.rows) % FOLDS
        while True:
            X, y = self.table(random, self.rows)
            sides = [fold != one for one in range(FOLDS)]
            trees = [
                (
                    DecisionTreeRegressor(random_state=0).fit(X[side], y[side]),
                    DecisionTreeClassifier(random_state=0).fit(X[side], y[side] > 0.7),
                )
                for side in sides
            ]
            fresh = self.predict(trees, *self.table(random, len(fresh_fold)), fresh_fold)
            yield self.predict(trees, X, y, fold), scores_of(fresh), None

    def table(self, random, rows):
        X = random.normal(size=(rows, 4))
        return X, X[:, 0] + 0.5 * X[:, 1] + random.normal(size=rows)

    def predict(self, trees, X, y, fold) -> Sample:
        predicted, chance = np.zeros((2, len(y)))
        for one, (regressor, classifier) in enumerate(trees):
            predicted[fold == one] = regressor.predict(X[fold == one])
            chance[fold == one] = classifier.predict_proba(X[fold == one])[:, 1]
        about = pd.DataFrame({"row": np.arange(len(y)), "fold": fold})
        return {
            "regression": Predictions(about, y, predicted, []),
            "classification": classified(about, (y > 0.7).astype(np.int32), chance),
        }


CASES = [
    Simulated("independent, 200 rows", 200, independent),
    Simulated("independent, 2,000 rows", 2000, independent, share_of_draws=0.5),
    Simulated(
        "independent, 60,000 rows (little bootstraps)", 60_000, independent, 0.3, False, 0.25
    ),
    TreeFolds("a fully grown tree, 5 folds of 300 rows", 300, share_of_draws=0.5),
    Simulated("100 groups of about 20 rows", 2000, grouped(100)),
    Simulated("100 groups of very uneven size", 2000, grouped(100, uneven=True)),
    Simulated("30 groups of about 70 rows", 2000, grouped(30)),
    Simulated("by time, no autocorrelation, 2,000 rows", 2000, autocorrelated(0)),
    Simulated("autocorrelation 0.9, 2,000 rows", 2000, autocorrelated(0.9)),
    Simulated("autocorrelation 0.98, 10,000 rows", 10_000, autocorrelated(0.98)),
    Simulated("autocorrelation 0.99, 1,000 rows", 1000, autocorrelated(0.99)),
    Simulated("8 groups", 800, grouped(8)),
    Simulated("10 positives and heavy-tailed errors, 500 rows", 500, independent, 0.02, True),
]


def study(number: int, draws: int) -> list[str]:
    """The cells of one line of the table."""
    threadpool_limits(1)
    case = CASES[number]
    draws = round(draws * case.share_of_draws)
    held, firm, flagged = defaultdict(list), [], []
    for sample, truth, rival in islice(case.draws(np.random.default_rng(0)), draws):
        for task, names in METRICS.items():
            scores, _ = scores_with_intervals(names, sample[task])
            for name, score in scores.items():
                if score["low"] is not None:
                    held[name].append(score["low"] <= truth[name] <= score["high"])
        flagged.append(unreliable_interval("rmse", sample["regression"]) is not None)
        if rival:
            change, _ = difference("rmse", sample["regression"], rival)
            firm.append(verdict("rmse", change, 0) in ("better", "worse"))

    shares = [np.mean(held[name]) for names in METRICS.values() for name in names]
    cells = [f"{share:.1%}" if share >= LEAST_COVERAGE else f"**{share:.1%}**" for share in shares]
    false_verdicts = f"{np.mean(firm):.1%}" if firm else ""
    return [case.name, f"{draws:,}", *cells, false_verdicts, f"{np.mean(flagged):.0%}"]


def main(draws: int = 1000) -> None:
    names = [name for names in METRICS.values() for name in names]
    header = ["validation rows", "draws", *names, "false verdicts", "flagged"]
    print(f"| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for cells in ProcessPoolExecutor().map(study, range(len(CASES)), repeat(draws)):
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
