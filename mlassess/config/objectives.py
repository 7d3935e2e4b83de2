"""`quantile`, `monotone` and `dataset.exposure`: the defaults that they change, and their rules."""

from collections.abc import Iterator

from mlassess.config.document import Key
from mlassess.config.schema import Config
from mlassess.metrics import METRICS


def with_objective(config: Config) -> Config:
    """With the metric that these keys imply, and a model whose loss suits the primary metric."""
    metrics = config.metrics
    if config.task != "regression":
        return config
    if config.quantile:
        metrics = ["pinball", *(name for name in metrics if name != "pinball")]
    elif config.dataset.exposure:
        metrics = metrics or ["poisson_deviance", "gini", "bias"]
    model = config.model
    primary = METRICS.get(metrics[0]) if metrics else None
    if primary and not (primary.needs_amounts and config.dataset.log_target):
        model = model.aimed_at(primary.objective)
    return config.model_copy(update={"metrics": metrics, "model": model})


def objective_problems(config: Config) -> Iterator[tuple[Key, str]]:
    dataset = config.dataset
    if config.task == "classification":
        if config.quantile:
            yield ("quantile",), "this is for regression. Remove it, or change the task."
        if dataset.exposure:
            yield ("dataset", "exposure"), "this is for regression. Remove it, or change the task."
    if dataset.exposure and config.forecast:
        yield ("dataset", "exposure"), "a forecast takes none. List the column in forecast.known."
    if dataset.exposure and dataset.log_target:
        yield ("dataset", "log_target"), "this does not go with dataset.exposure. Remove it."
    for key, model in config.model.parts():
        if config.quantile and getattr(model, "loss", None) != "quantile":
            remedy = "Use auto, or gradient_boosting or linear with no other loss."
            yield ("model", *key), f"this {model.type} cannot predict a quantile. {remedy}"
        if config.monotone and not model.keeps_monotone:
            remedy = "Use auto, gradient_boosting, linear, tree, random_forest or extra_trees."
            yield ("model", *key), f"{model.type} cannot keep monotone. {remedy}"
