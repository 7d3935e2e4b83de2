"""How often `compare` says worse on the Blue Book sample: for a new seed, and for a real loss.

Run with `python -m benchmarks.verdicts [SEEDS]`, with MLASSESS_DATA set.
"""

import sys
import tempfile
from itertools import permutations
from pathlib import Path

import numpy as np

import mlassess
from mlassess.pipeline.comparing import compare, scored

CONFIG = Path(__file__).parents[1] / "configs/bulldozers-forest.yaml"
SGD = {"model": {"type": "sgd"}, "repeats": 5}
SETTINGS = {
    "forest": {},
    "forest, leaf 10": {"model.min_samples_leaf": 10},
    "SGD": SGD,
}
QUESTIONS = [
    ("the 40-tree forest, only the seed changes", "forest", "forest"),
    ("SGD with `repeats: 5`, only the seed changes", "SGD", "SGD"),
    ("`min_samples_leaf` from 3 to 10, and the seed", "forest", "forest, leaf 10"),
]


def main(seeds: int = 24) -> None:
    with tempfile.TemporaryDirectory() as folder:
        runs = {
            name: [
                scored(mlassess.train(CONFIG, {**keys, "seed": seed}, runs_dir=folder))
                for seed in range(seeds)
            ]
            for name, keys in SETTINGS.items()
        }
    print("| change | pairs | the number went up | called worse | sd over seeds | estimated sd |")
    print("| --- | --- | --- | --- | --- | --- |")
    for question, base, new in QUESTIONS:
        results = [compare(runs[base][i], runs[new][j]) for i, j in permutations(range(seeds), 2)]
        rose = np.mean([result["difference"]["value"] > 0 for result in results])
        worse = np.mean([result["verdict"] == "worse" for result in results])
        records = [record for record, _ in runs[new]]
        actual = np.std([r["metrics"]["validation"]["rmsle"]["value"] for r in records], ddof=1)
        estimated = np.sqrt(np.mean([r["seed_noise"]["sd"]["rmsle"] ** 2 for r in records]))
        shares, deviations = f"{rose:.0%} | {worse:.1%}", f"{actual:.4f} | {estimated:.4f}"
        print(f"| {question} | {len(results)} | {shares} | {deviations} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
