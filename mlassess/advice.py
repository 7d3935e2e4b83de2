"""The findings' stable codes, and the line of advice that goes with each."""

from collections.abc import Sequence

from mlassess.record import Finding

ADVICE = {
    "no-better-than-baseline": "Check the target and the features before tuning the model.",
    "overfitting": "Constrain the model (min_samples_leaf, max_depth, alpha) or add rows.",
    "time-shift": (
        "Trust validation over out-of-bag. Try training on recent rows with dataset.train_where."
    ),
    "drift": "Try these in dataset.drop, then compare the two runs.",
    "prediction-drift": "Find what changed in the rows, and evaluate the model once labels come.",
    "leakage": "If it is not known when you predict, add it to dataset.drop.",
    "duplicate-rows": "Remove the copies, or keep them on one side with split.group.",
    "random-split-on-time": "If the model will predict later rows, use split.type: time.",
    "imbalance": "Judge by balanced_accuracy, f1 or average_precision instead.",
    "not-converged": "Raise model.max_iter, or loosen model.tol.",
    "repeated-entities": "Keep each one's rows on one side with split.group.",
    "unreliable-interval": "Take the interval as a least width; more rows or groups would help.",
    "biased-totals": (
        "If totals matter, set dataset.log_target: false; with gradient_boosting, also try "
        "model.loss: poisson."
    ),
    "test-reused": "Choose between models on validation; seal fresh rows for a final score.",
}


def finding(
    code: str,
    message: str,
    columns: Sequence[str] = (),
    *,
    advice: str | None = None,
    **evidence: object,
) -> Finding:
    """A finding with its code's usual advice, unless `advice` fits this case better."""
    return {
        "code": code,
        "columns": list(columns),
        "message": message,
        "advice": advice or ADVICE[code],
        "evidence": evidence,
    }
