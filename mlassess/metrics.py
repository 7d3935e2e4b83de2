"""What each metric is. assessment/statistics.py computes them; this table imports nothing heavy."""

from typing import Literal, NamedTuple

Task = Literal["regression", "classification"]


class Metric(NamedTuple):
    task: Task
    needs: Literal["values", "labels", "scores", "probabilities"]
    # error: 0 and up, lower is better. share: 0 to 1, and fit: 1 and down; higher is better.
    scale: Literal["error", "share", "fit"]
    takes_logs: bool = False

    @property
    def higher_is_better(self) -> bool:
        return self.scale != "error"

    def shortfall(self, value: float) -> float:
        """How far `value` is from perfect."""
        return 1 - value if self.higher_is_better else value


METRICS = {
    "mae": Metric("regression", "values", "error"),
    "mse": Metric("regression", "values", "error"),
    "rmse": Metric("regression", "values", "error"),
    "rmsle": Metric("regression", "values", "error", takes_logs=True),
    "r2": Metric("regression", "values", "fit"),
    "r2_log": Metric("regression", "values", "fit", takes_logs=True),
    "accuracy": Metric("classification", "labels", "share"),
    "balanced_accuracy": Metric("classification", "labels", "share"),
    "precision": Metric("classification", "labels", "share"),
    "recall": Metric("classification", "labels", "share"),
    "f1": Metric("classification", "labels", "share"),
    "roc_auc": Metric("classification", "scores", "share"),
    "average_precision": Metric("classification", "scores", "share"),
    "log_loss": Metric("classification", "probabilities", "error"),
    "brier": Metric("classification", "probabilities", "error"),
}


def default_metrics(task: Task, *, log_target: bool = False) -> list[str]:
    if task == "classification":
        return ["accuracy", "balanced_accuracy", "f1", "roc_auc", "log_loss"]
    return ["rmsle", "r2_log", "mae"] if log_target else ["rmse", "mae", "r2"]
