"""One fit by one library, in a process of its own: takes the job as JSON and prints JSON.

Each library is imported only where it is used, so that the peak memory is its own.
"""

import json
import os
import pickle
import resource
import signal
import sys
import tempfile
import time

import numpy as np

PREDICTED_ROWS = 100_000


class Ours:
    def __init__(self, job):
        from mlassess.forest.ensemble import ForestSettings, fit_forest

        self.job, self.fit_forest = job, fit_forest
        self.settings = ForestSettings(**job["settings"])

    def fit(self, X, y):
        options = {name: self.job[name] for name in ("n_classes", "seed", "n_jobs")}
        self.trees = self.fit_forest(X, y, self.settings, **options).trees

    def predict(self, X):
        return self.trees.predict(X, self.job["n_jobs"])

    def n_bytes(self):
        return sum(array.nbytes for array in self.trees.to_arrays().values())


class ScikitLearn:
    def __init__(self, job):
        ensemble = self.module()
        kind = (
            ensemble.RandomForestClassifier if job["n_classes"] else ensemble.RandomForestRegressor
        )
        self.job = job
        self.forest = kind(**job["settings"], random_state=job["seed"], n_jobs=job["n_jobs"])

    def module(self):
        from sklearn import ensemble

        return ensemble

    def fit(self, X, y):
        self.forest.fit(X, y)

    def predict(self, X):
        return (self.forest.predict_proba if self.job["n_classes"] else self.forest.predict)(X)

    def n_bytes(self):
        return len(pickle.dumps(self.forest))


class Intelex(ScikitLearn):
    """At its default of 256 bins a column, so its splits are not exact."""

    def module(self):
        from sklearnex import ensemble

        return ensemble


class Ydf:
    def __init__(self, job):
        import ydf

        ydf.verbose(0)
        self.job, self.ydf = job, ydf

    def fit(self, X, y):
        settings, n_features = self.job["settings"], X.shape[1]
        share = settings["max_features"]
        tried = n_features**0.5 if share == "sqrt" else share * n_features
        task = self.ydf.Task.CLASSIFICATION if self.job["n_classes"] else self.ydf.Task.REGRESSION
        self.forest = self.ydf.RandomForestLearner(
            label="y",
            task=task,
            num_trees=settings["n_estimators"],
            max_depth=-1,
            min_examples=settings["min_samples_leaf"],
            num_candidate_attributes=int(tried),
            bootstrap_size_ratio=(settings["max_samples"] or len(X)) / len(X),
            winner_take_all=False,
            compute_oob_performances=False,
            random_seed=self.job["seed"],
            num_threads=self.job["n_jobs"],
        ).train({"X": X, "y": y})

    def predict(self, X):
        predicted = self.forest.predict({"X": X}, num_threads=self.job["n_jobs"])
        if not self.job["n_classes"]:
            return predicted
        if predicted.ndim == 1:
            predicted = np.column_stack([1 - predicted, predicted])
        return predicted[:, np.argsort(list(map(int, self.forest.label_classes())))]

    def n_bytes(self):
        return len(self.forest.serialize())


class FastForest:
    """Approximate by design, so it keeps its own defaults but for the trees and their rows."""

    def __init__(self, job):
        os.environ["RAYON_NUM_THREADS"] = str(job["n_jobs"])
        import fastforest

        kind = fastforest.FastForestClassifier if job["n_classes"] else fastforest.FastForest
        settings = job["settings"]
        rows = {"bootstrap_max": settings["max_samples"]} if settings["max_samples"] else {}
        self.job, self.forest = job, kind(settings["n_estimators"], seed=job["seed"], **rows)

    fit, predict = ScikitLearn.fit, ScikitLearn.predict

    def n_bytes(self):
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "model.ffm")
            self.forest.save(path)
            return os.path.getsize(path)


LIBRARIES = {
    "ours": Ours,
    "sklearn": ScikitLearn,
    "fastforest": FastForest,
    "intelex": Intelex,
    "ydf": Ydf,
}


def seconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def seconds_within(limit, action, *arguments):
    """At a limit other than 0, SIGALRM ends the process."""
    signal.setitimer(signal.ITIMER_REAL, limit)
    try:
        return seconds(action, *arguments)
    finally:
        left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
        if limit and not left:  # YDF catches the signal and raises an error.
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGALRM)


def peak_megabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure(job):
    X, y, X_valid, y_valid = np.load(job["table"]).values()
    if job["every"] > 1:
        X, y = X[:: job["every"]].copy(), y[:: job["every"]].copy()
    library = LIBRARIES[job["library"]]
    # A first, tiny fit keeps imports and the loading of compiled code out of the timing.
    tiny = job["settings"] | {"n_estimators": 2, "max_samples": None}
    library(job | {"settings": tiny}).fit(X[:200], y[:200])

    forest = library(job)
    fit = seconds_within(job["limit"], forest.fit, X, y)
    memory = peak_megabytes()
    predicted = forest.predict(X_valid)
    if job["n_classes"]:
        score = np.mean(predicted.argmax(axis=1) == y_valid)
    else:
        score = np.sqrt(np.mean((predicted.ravel() - y_valid) ** 2))
    predict = min(seconds(forest.predict, X[:PREDICTED_ROWS]) for _ in range(3))
    size = forest.n_bytes() / 1e6
    return {"fit": fit, "predict": predict, "score": float(score), "memory": memory, "size": size}


if __name__ == "__main__":
    print(json.dumps(measure(json.loads(sys.argv[1]))))
