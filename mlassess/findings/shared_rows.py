"""`repeated-entities` and `duplicate-rows`: scored rows whose like the model has learnt from."""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlassess.advice import finding
from mlassess.record import Finding
from mlassess.splits.dividing import Fold
from mlassess.splits.entities import Entity
from mlassess.splits.units import group_codes

_LEAST_SHARE, _FEWEST_ROWS = 0.01, 3
_MOST_LISTED = 12


def shared_rows(entity: Entity, columns: pd.DataFrame, fold: Fold | None) -> Iterator[Finding]:
    """`columns` are those in which the entity was found. No `fold` means out-of-bag rows."""
    groups = group_codes(columns[entity.columns] if entity.columns else columns)
    if fold is None:
        part, seen = "out-of-bag", np.bincount(groups)[groups] > 1
    else:
        part, seen = "validation", np.isin(groups[fold.validation], groups[fold.train])
    count = int(seen.sum())
    if count < max(_FEWEST_ROWS, _LEAST_SHARE * len(seen)):
        return
    share = f"{count:,} of {len(seen):,} {part} rows"
    if entity.kind == "copies":
        code = "duplicate-rows"
        message = f"{share} repeat a training row, so the model is scored on answers it has seen."
    else:
        code = "repeated-entities"
        message = (
            f"In this table {entity.evidence}. {share} have such a row in training, so the score "
            "is not the one to expect for new ones."
        )
    advice = _advice(entity, list(columns))
    yield finding(code, message, entity.columns, advice=advice, rows=count, share=count / len(seen))


def _advice(entity: Entity, every: list[str]) -> str:
    names = entity.columns or every
    if entity.kind == "id":
        setting = f"split.group: {json.dumps(names[0], ensure_ascii=False)}"
    elif len(names) <= _MOST_LISTED:
        setting = f"split.together: {json.dumps(names, ensure_ascii=False)}"
    else:
        setting = "split.together, listing the columns in which they are equal"
    return f"Keep such rows on one side with {setting}."
