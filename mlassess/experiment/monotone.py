"""`monotone` against a table: which columns it names, and which features would break it."""

from mlassess.config.schema import Config
from mlassess.datasets import Dataset
from mlassess.errors import UserError, listing, quote
from mlassess.reading.header import Names


def monotone_features(
    config: Config, data: Dataset, features: list[str], classes: list[str]
) -> tuple[list[str], dict[str, int], list[str]]:
    """The features that may stay, the sign that some of them must keep, and notes."""
    if not config.monotone:
        return features, {}, []
    if len(classes) > 2 or data.image:
        raise UserError(
            "monotone: this needs a table with an amount or two classes to predict. Set "
            "dataset.positive, or remove monotone."
        )
    columns, signs = list(data.columns), {}
    names = Names("the table", columns)
    times = [*config.split.time_columns, config.dataset.as_of or ""]
    matched = [key for join in config.dataset.join for key in (*join.keys, *times)]
    join_keys = {index for key in matched for index in names.every(key)}
    sources = {name: data.layout.formulas.needed_for([name], columns) for name in features}
    for written, direction in config.monotone.items():
        index = names.find(written, "monotone")
        name, key = columns[index], f"monotone: {quote(written)}"
        if not any(name in used for used in sources.values()):
            raise UserError(f"{key} is not a feature. Remove it.")
        if index in join_keys:
            raise UserError(f"{key} picks the rows of dataset.join, so it cannot hold. Remove it.")
        if data.columns[name].dtype.kind != "f" and name not in config.dataset.ordered:
            raise UserError(
                f"{key} has no order of its own. List its levels in dataset.ordered, or derive a "
                "number from it and name that."
            )
        signs[name] = 1 if direction == "increasing" else -1

    notes, kept = [], []
    for name in features:
        inputs = sources[name] - {name}
        if named := sorted(inputs & signs.keys()):
            notes.append(
                f"The feature {quote(name)} is left out: it is derived from {listing(named)}, so "
                "it could break monotone."
            )
            continue
        kept.append(name)
        moving = [one for one in features if one != name and inputs & sources[one]]
        if name in signs and moving:
            notes.append(
                f"monotone holds for {quote(name)} while the other features stay as they are, but "
                f"its inputs also move {listing(moving)}. To prevent that, use dataset.drop."
            )
    return kept, {name: sign for name, sign in signs.items() if name in kept}, notes
