"""How often the 95% intervals hold the truth, on simulated predictions whose truth is known.

Run with `python -m benchmarks.coverage [DRAWS]`. Every draw is seeded.
"""

import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import repeat

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit
from scipy.stats import norm
from threadpoolctl import threadpool_limits

from mlassess.assessment.intervals import scores_with_intervals
from mlassess.assessment.predictions import Predictions, decide
from mlassess.assessment.statistics import values

METRICS = {"regression": ["rmse"], "classification": ["accuracy", "f1", "roc_auc"]}
POPULATION = 8_000_000
TARGET = (0.92, 0.98)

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


@dataclass(frozen=True)
class Case:
    name: str
    rows: int
    structure: Structure
    positives: float = 0.3
    heavy_tails: bool = False

    def draw(self, random, rows, structure) -> dict[str, Predictions]:
        columns, noise = structure(random, rows)
        about = pd.DataFrame({"row": np.arange(rows), **columns})
        errors = np.sinh(1.2 * noise()) if self.heavy_tails else noise()
        signal, cut = noise(), norm.isf(self.positives)
        truth = (0.8 * signal + 0.6 * noise() > cut).astype(np.int32)
        chance = expit((0.8 * signal - cut) * 1.7 / 0.6)
        outputs = np.column_stack([1 - chance, chance])
        return {
            "regression": Predictions(about, signal, signal + errors, []),
            "classification": Predictions(about, truth, decide(outputs), ["0", "1"], outputs),
        }


CASES = [
    Case("independent, 200 rows", 200, independent),
    Case("independent, 2,000 rows", 2000, independent),
    Case("independent, 100,000 rows (little bootstraps)", 100_000, independent),
    Case("100 groups of about 20 rows", 2000, grouped(100)),
    Case("100 groups of very uneven size", 2000, grouped(100, uneven=True)),
    Case("30 groups of about 70 rows", 2000, grouped(30)),
    Case("autocorrelation 0.5, 2,000 rows", 2000, autocorrelated(0.5)),
    Case("autocorrelation 0.9, 2,000 rows", 2000, autocorrelated(0.9)),
    Case("autocorrelation 0.98, 10,000 rows", 10_000, autocorrelated(0.98)),
    Case("hard: 8 groups", 800, grouped(8)),
    Case("hard: autocorrelation 0.99, 1,000 rows", 1000, autocorrelated(0.99)),
    Case("hard: 10 positives and heavy-tailed errors, 500 rows", 500, independent, 0.02, True),
]


def coverage(number: int, draws: int) -> dict[str, float]:
    threadpool_limits(1)
    case, random = CASES[number], np.random.default_rng(0)
    # Dependence leaves each row's own distribution alone, so independent rows give the truth.
    population = case.draw(random, POPULATION, independent)
    truth = {
        k: v for task, names in METRICS.items() for k, v in values(names, population[task]).items()
    }
    del population
    held: dict[str, list[bool]] = {name: [] for name in truth}
    for _ in range(draws):
        sample = case.draw(random, case.rows, case.structure)
        for task, names in METRICS.items():
            for name, score in scores_with_intervals(names, sample[task])[0].items():
                if score["low"] is not None:
                    held[name].append(score["low"] <= truth[name] <= score["high"])
    return {name: float(np.mean(hits)) for name, hits in held.items()}


def main(draws: int = 1000) -> None:
    names = [name for names in METRICS.values() for name in names]
    print(f"| validation rows | {' | '.join(names)} |\n|{' --- |' * (len(names) + 1)}")
    results = ProcessPoolExecutor().map(coverage, range(len(CASES)), repeat(draws))
    for case, shares in zip(CASES, results, strict=True):
        cells = [
            f"{s:.1%}" if TARGET[0] <= s <= TARGET[1] else f"**{s:.1%}**" for s in shares.values()
        ]
        print(f"| {case.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
