"""Whether ids name people. A run keeps its rows' ids, and runs and pages are passed around."""

import re
from collections.abc import Iterator

import pandas as pd

from mlassess.errors import quote
from mlassess.splits.hints import is_like

_SAMPLE = 200
_PERSONAL_VALUE = re.compile(
    r"""
    [^@\s]+@[^@\s]+\.\w+                             # an email address
    | \+\d[\d ().-]{7,18}\d                          # a phone number with its country
    | \(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}                # one of North America
    | \d{3}-\d\d-\d{4}                               # a social security number
    | \d{3}\.\d{3}\.\d{3}-\d\d                       # a CPF
    | [A-Z]{2}\d\d(\ [A-Z\d]{4}){2,7}\ [A-Z\d]{1,4}  # an IBAN, as it is printed
    """,
    re.VERBOSE,
)
# Bare digits or words show nothing, so the column's name has to.
_PERSONAL_NAME = (
    r"\b(e ?mail|phone|telephone|mobile|msisdn|ssn|social security|passport|iban|cpf|aadhaar|nino"
    r"|(tax|national|nhs|card|licen[cs]e) ?(id|no|number|code)|surname"
    r"|(full|first|last|user|customer|client|patient|employee|student|passenger) ?name)\b|^name$"
)


def looks_personal(column: str, ids: pd.Series) -> bool:
    sample = ids.iloc[:: max(1, len(ids) // _SAMPLE)].dropna()
    matches = sum(bool(_PERSONAL_VALUE.fullmatch(str(value).strip())) for value in sample)
    return is_like(column, _PERSONAL_NAME) or matches > len(sample) / 10


def personal_id_warning(column: str | None, ids: "pd.Series | None") -> Iterator[str]:
    if column and ids is not None and looks_personal(column, ids):
        yield (
            f"The id column {quote(column)} looks personal. Pages leave it out, but the run's "
            "prediction files hold it. Before you share or commit the run, train with another id "
            "or none, and list this column in dataset.drop."
        )
