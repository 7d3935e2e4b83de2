"""A join that gives earlier rows' outcomes is fair only under a split by time.

Under any other, a training row's features would hold the targets of held-out rows.
"""

from mlassess.config.dataset import JoinConfig
from mlassess.config.split import SplitConfig
from mlassess.datasets.dataset import Dataset
from mlassess.errors import UserError, quote
from mlassess.reading.header import fold


def _joins_of_outcomes(data: Dataset) -> list[JoinConfig]:
    target = fold(data.layout.target.name) if data.layout.target else None
    timed = [join for join in data.layout.joins if join.config.time and not join.cut_off]
    return [
        join.config for join in timed if any(fold(one.column) == target for one in join.columns)
    ]


def by_time_of_outcomes(config: SplitConfig, data: Dataset) -> SplitConfig:
    """Gives `auto` the time that such a join goes by."""
    joins = _joins_of_outcomes(data)
    if not joins or config.type != "auto" or config.column:
        return config
    return config.model_copy(update={"column": joins[0].as_of})


def check_outcomes(config: SplitConfig, data: Dataset) -> None:
    """`config` is resolved."""
    for join in _joins_of_outcomes(data):
        subject = f"The join {quote(join.name)} gives each row the target of earlier rows"
        if config.type == "random":
            raise UserError(
                f"{subject}, so a random split would train on held-out answers. Set split.type: "
                f"time and split.column: {join.as_of}, or leave the target out of its `columns`."
            )
        if (config.gap or config.grouped) and join.delay is None and join.as_of == join.time:
            raise UserError(
                f"{subject}, and the split's gap or groups say that those overlap. Set the join's "
                f"delay to how long an outcome takes to be known, such as {config.gap or '30d'}."
            )
