"""Features for a model that must rise or fall with some columns.

Those columns enter only through encodings that never fall as they rise. No other feature sees
them, so a model that keeps the sign of these few matrix columns is monotone in the table's.
"""

from dataclasses import replace

import numpy as np

from mlassess.config.features import FeatureSettings, Recipe
from mlassess.errors import UserError, quote
from mlassess.features.assembly import side_by_side
from mlassess.features.blocks import Block, Blocks, Features, Trend
from mlassess.features.matrix import Columns
from mlassess.features.recipes import Encoded, fit_features
from mlassess.features.splines import Spline
from mlassess.rows import Rows


def fit_monotone(
    recipe: Recipe, rows: Rows, ordered: dict[str, list[str]], log: bool, jobs: int
) -> Encoded:
    """As `fit_features`, for trees or for splines. The monotone columns start the matrix."""
    names, sparse = list(rows.monotone), recipe.form == "splines"
    if sparse and (name := next((name for name in names if name in ordered), None)):
        raise UserError(
            f"monotone: the model linear cannot keep it for the ordered category {quote(name)}; "
            "gradient_boosting and the forests can."
        )
    varying = [name for name in names if rows.columns[name].nunique() > 1]
    free = rows.cached("free", lambda: rows.without(names))
    if not varying:
        return fit_features(recipe, free, ordered, log, jobs)

    plain = recipe._replace(settings=FeatureSettings(splines=recipe.settings.splines), trend=False)
    alone = replace(rows, columns=rows.columns[varying], times=None, encodings={})
    own = _as_blocks(fit_features(plain, alone, ordered, log, jobs).features)
    own = replace(own, blocks=[block for block in own.blocks if isinstance(block, Spline)])
    own_matrix = own.transform(alone.columns, jobs)
    try:
        rest = fit_features(recipe, free, ordered, log, jobs)
    except UserError:  # no other column is of any use
        level: list[Block] = [Trend([], [], 0.0)] if recipe.trend else []
        own = replace(own, blocks=own.blocks + level)
        return Encoded(own, own.transform(alone.columns, jobs), [])
    others = _as_blocks(rest.features)
    columns = Columns(own.encoders + others.encoders, linear=False)
    blocks = own.blocks + others.blocks
    whole = Blocks(columns, own.shows_plain, blocks, sparse) if blocks else columns
    return Encoded(whole, side_by_side([own_matrix, rest.matrix], sparse), rest.warnings)


def matrix_signs(features: Features, monotone: dict[str, int]) -> dict[int, int]:
    """By position, the sign that each matrix column must keep. A missing-value flag is free."""
    if not monotone:
        return {}
    whole, signs = _as_blocks(features), []
    for encoder in whole.encoders if whole.shows_plain else []:
        signs += [monotone.get(encoder.column, 0)] + [0] * (len(encoder.names) - 1)
    for block in whole.blocks:
        if isinstance(block, Spline) and (sign := monotone.get(block.columns[0])):
            signs += [sign] * (block.width - block.flag) + [0] * block.flag
        else:
            signs += [0] * block.width
    return {int(position): signs[position] for position in np.flatnonzero(signs)}


def _as_blocks(features: Features) -> Blocks:
    if isinstance(features, Columns):
        return Blocks(features, True, [], sparse=False)
    assert isinstance(features, Blocks)
    return features
