"""How often the search for weak spots names a planted segment, and how often it names noise.

python -m benchmarks.weak_spots [TRIALS] [ROWS]
"""

import sys

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from mlassess.assessment.predictions import Predictions, decide
from mlassess.assessment.weak_spots import weak_spots

NOISES = ("normal", "heavy tails", "proportional", "counts", "groups", "time", "classes", "rare")
FAULTS = ("none", "one-sided", "larger")


def swinging(random, length):
    """A slow series with a standard deviation of about 1."""
    return lfilter([0.2], [1, -0.98], random.normal(size=length + 200))[200:]


def trial(noise, fault, seed, rows=1000):
    """The spots that are found, and the column that holds the planted tenth of the rows."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 6))).add_prefix("x")
    for levels in (2, 4, 10):
        table[f"c{levels}"] = pd.Categorical(random.integers(levels, size=rows).astype(str))
    about = pd.DataFrame({"row": np.arange(rows)})
    # A level, the top of a number, or a range inside one.
    start = random.uniform(0, 0.9) if seed % 3 == 2 else 0.9
    column = "x5" if seed % 3 else "c10"
    weak = table["x5"].rank(pct=True).between(start, start + 0.1) if seed % 3 else table.c10 == "3"
    shift, spread = (weak.to_numpy() & (fault == name) for name in FAULTS[1:])
    signal = (table["x0"] + 0.5 * table["x1"] + (table["c2"] == "1")).to_numpy()

    if noise in ("classes", "rare"):
        logits = 2 * signal - (1 if noise == "classes" else 6)
        truth = random.random(rows) < np.where(spread, 0.5, expit(logits + 3 * shift))
        said = np.where(spread, 0.5, expit(logits))  # it has learnt that those labels are noise
        outputs = np.column_stack([1 - said, said])
        own = Predictions(about, truth.astype(np.int32), decide(outputs), ["no", "yes"], outputs)
        return weak_spots("roc_auc", own, table), column

    errors = random.standard_t(3, rows) / 3**0.5 if "heavy" in noise else random.normal(size=rows)
    if noise == "groups":  # half of the variance, and two columns, belong to the group
        about["group"] = group = random.integers(rows // 25, size=rows)
        shared, table["size"], kind = random.normal(size=(3, rows // 25))[:, group]
        table["kind"] = pd.Categorical(kind.round().astype(str))
        errors = (errors + shared) / 2**0.5
    if noise == "time":  # the same, for slow swings over 200 days
        about["time"] = table["day"] = day = np.sort(random.integers(200, size=rows)).astype(float)
        shared, table["weather"] = (swinging(random, 200)[day.astype(int)] for _ in range(2))
        errors = (errors + shared) / 2**0.5
    predicted = np.exp(2 + 0.6 * signal)
    scale = {"proportional": 0.2 * predicted, "counts": predicted**0.5}.get(noise, 1)
    if noise == "counts":
        errors = (random.poisson(predicted) - predicted) / scale
    truth = predicted + scale * (errors * (1 + 1.5 * spread) + shift)
    return weak_spots("rmse", Predictions(about, truth, predicted, []), table), column


def share_named(noise, fault, trials, rows=1000):
    """Of the trials: those that name the planted column or, with no fault, anything."""
    results = (trial(noise, fault, seed, rows) for seed in range(trials))
    return np.mean(
        [any(fault == "none" or one["column"] == at for one in found) for found, at in results]
    )


if __name__ == "__main__":
    given = [int(word) for word in sys.argv[1:]] or [300]
    print("| errors |", " | ".join(FAULTS), "|")
    for noise in NOISES:
        shares = (f"{share_named(noise, fault, *given):.1%}" for fault in FAULTS)
        print(f"| {noise} |", " | ".join(shares), "|", flush=True)
