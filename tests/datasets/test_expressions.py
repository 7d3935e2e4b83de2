import pickle
import re
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlassess import limits
from mlassess.datasets.expressions.functions import FUNCTIONS
from mlassess.datasets.expressions.parser import parse
from mlassess.errors import UserError
from tests.command import ROOT


def dates(*texts):
    return np.array(texts, "datetime64[us]")


TABLE = pd.DataFrame(
    {
        "x": [4.0, 0.0, -1.5, np.nan],
        "made": [1999.0, 2004.0, np.nan, 1000.0],
        "sold": dates("2004-12-31T18:30", "2005-01-01", "9999-12-31", "NaT"),
        "born": dates("2004-12-30T06:30", "NaT", "9999-01-01", "1950-06-01"),
        "name": pd.Categorical(["Braund, Mr. Owen", "Köln", None, "B/12/P"]),
        "member": pd.Categorical(["Yes", "No", None, "Yes"]),
        "Sale `Price` €": [1.0, 2.0, 3.0, 4.0],
        "class": [1.0, 0.0, 1.0, np.nan],
        "µg": [1.0, 1.0, 1.0, 1.0],
    },
    index=[7, 5, 3, 1],
)
_ = None
RESULTS = {
    "year(sold) - made": [5, 1, _, _],
    "1 + 2 * x ** 2 - -1": [34, 2, 6.5, _],
    "x // 3 + x % 3": [2, 0, 0.5, _],
    "1 / x": [0.25, _, -2 / 3, _],
    "1 / (1 / x)": [4, _, -1.5, _],
    "x ** 0": [1, 1, 1, _],
    "log2(x)": [2, _, _, _],
    "exp(1000 * x)": [_, 1, 0, _],
    "sqrt(abs(x) * 4) > 2": [1, 0, 1, _],
    "round(x / 3, 1)": [1.3, 0, -0.5, _],
    "floor(x) + ceil(x)": [8, 0, -3, _],
    "clip(x, -1, 1)": [1, 0, -1, _],
    "max(x, 1, class * 2)": [4, 1, 2, _],
    "-1 < x <= 0": [0, 1, 0, _],
    "x in [0, -1.5]": [0, 1, 1, _],
    "x not in (0, 7)": [1, 0, 1, _],
    "x > 0 and made < 2000": [1, 0, 0, _],
    "x > 0 or made < 2000": [1, 0, _, 1],
    "not class": [0, 1, 0, _],
    "member and class": [1, 0, _, _],
    "member == true": [1, 0, _, 1],
    "member * 10": [10, 0, _, 10],
    "(x > 0) + (made > 0)": [2, 1, _, _],
    "made if made > 1000 else null": [1999, 2004, _, _],
    "where(x > 0, 1, made)": [1, 2004, _, _],
    'where(x > 0, "plus", name)': ["plus", "Köln", _, _],
    "x is null": [0, 0, 0, 1],
    "name is not null": [1, 1, 0, 1],
    "is_missing(sold)": [0, 0, 0, 1],
    "coalesce(x, made, 0)": [4, 0, -1.5, 1000],
    'coalesce(member, "No")': ["Yes", "No", "No", "Yes"],
    "`Sale ``Price`` €` * µg": [1, 2, 3, 4],
    "2 *\n  `x`": [8, 0, -3, _],
    'sold >= "2005-01-01"': [0, 1, 1, _],
    '"2004-12-31 18:00" < sold': [1, 1, 1, _],
    'sold in ["2005-01-01"]': [0, 1, 0, _],
    "sold - born": [1.5, _, 364, _],
    'born - "1950-05-01" < 40': [0, _, 0, 1],
    "quarter(sold) * 100 + month(sold)": [412, 101, 412, _],
    "week(sold) * 10 + weekday(sold)": [534, 535, 524, _],
    "day_of_year(sold) - day(sold)": [335, 0, 334, _],
    "hour(sold) * 60 + minute(sold)": [1110, 0, 0, _],
    "date(made, 2, 29)": [_, datetime(2004, 2, 29), _, _],
    "add_days(sold, 1.5)": [datetime(2005, 1, 2, 6, 30), datetime(2005, 1, 2, 12), _, _],
    "add_days(sold, 1e300)": [_, _, _, _],
    'min(sold, "2000-01-01")': [*[datetime(2000, 1, 1)] * 3, _],
    'name == "KO\u0308LN"': [0, 1, _, 0],
    'member in ["yes", "maybe"]': [1, 0, _, 1],
    "name != member": [1, 1, _, 1],
    'contains(name, "mr.")': [1, 0, _, 0],
    'startswith(name, "b") and endswith(name, "p")': [0, 0, _, 1],
    "len(name)": [16, 4, _, 6],
    "lower(left(name, 1))": ["b", "k", _, "b"],
    "upper(right(name, 2))": ["EN", "LN", _, "/P"],
    'part(part(name, ",", 2), ".", 1)': ["Mr", _, _, _],
    'number(part(name, "/", -2))': [_, _, _, 12],
    'replace(name, "/", "\\")': ["Braund, Mr. Owen", "Köln", _, "B\\12\\P"],
    'concat(member, " #", made)': ["Yes #1999", "No #2004", _, "Yes #1000"],
    "text(sold)": ["2004-12-31 18:30:00", "2005-01-01", "9999-12-31", _],
}


def values(series):
    return [None if pd.isna(value) else value for value in series]


@pytest.mark.parametrize("text", RESULTS)
def test_an_expression_gives_each_row_its_own_result(text):
    expression = parse(text)
    result = expression.evaluate(TABLE[list(expression.columns)])
    assert values(result) == RESULTS[text]
    assert str(result.dtype) in ("float64", "datetime64[us]", "category")
    assert result.index.equals(TABLE.index)
    for row, expected in enumerate(RESULTS[text]):
        alone = TABLE.iloc[[row]].apply(without_other_levels)
        assert values(expression.evaluate(alone)) == [expected]
    assert expression.evaluate(TABLE.iloc[:0]).dtype.name == result.dtype.name


def without_other_levels(column):
    return column.cat.remove_unused_categories() if column.dtype == "category" else column


def test_the_columns_are_listed_once_and_the_expression_can_go_to_a_worker():
    expression = pickle.loads(pickle.dumps(parse("year(`sold`) - made if made > 0 else null")))
    assert sorted(expression.columns) == ["made", "sold"]
    assert values(expression.evaluate(TABLE)) == [5, 1, _, _]


def test_a_condition_holds_only_where_it_is_known_to():
    assert parse('sold >= "2005-01-01"').holds(TABLE).tolist() == [False, True, True, False]
    assert parse("member").holds(TABLE).tolist() == [True, False, False, True]
    with pytest.raises(UserError, match="'made' has the value 1999, where this key needs true"):
        parse("made").holds(TABLE)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x + yeer(sold)", "character 5: 'yeer' is not a function. Did you mean 'year'?"),
        ("µg + mad", "character 6: 'mad' is not a column. Did you mean 'made'?"),
        ("year(made)", "character 6: 'made' is a number, where year needs a date."),
        ("sold - made", "character 1: 'sold' is a date, where `-` needs a number."),
        ("sold > 2005-12-31", "character 8: '2005-12-31' is a number, where `>` needs a date."),
        ("sold > 2005-01-01", 'Put a date or a code in quotes, as in "2005-01-01".'),
        ('sold > "01/02/2005"', "is no date"),
        ("name + 1", "character 1: 'name' is text, where `+` needs a number."),
        ('x > "made"', "Remove the quotes; a column's name goes in backticks."),
        ("name == 3", "character 9: '3' is a number, where `==` needs text."),
        ('name < "m"', "is text, which has no order"),
        ("x == 1 or 2", "character 11: '2' has the value 2, where `or` needs true or false."),
        ("x == null", "Write `is null`"),
        ("x = 1", "character 3: '=' has no meaning here. Write == to compare."),
        ("x > 1 & class", "Write `and`."),
        ("x ^ 2", "Write ** for a power."),
        ("x # half", "character 3: '#' has no meaning here."),
        ("name == \u201ca\u201d", "Put text in straight quotes."),
        ("Sale Price", "character 6: 'Price' cannot be read."),
        ("(x + 1", "character 1: '(x + 1' cannot be read."),
        ("`x + 1", "close it"),
        ("x * 1,5", "decimals are written with a point"),
        ("x - mean(x)", "'mean' would need other rows"),
        ("x / max(x)", "'max' would need other rows"),
        ("clip(x, 1)", "is given 2 values. Write clip(number, low, high)."),
        ("left(name, x)", "Write a small whole number."),
        ('"a" in name', 'use contains(text, "a")'),
        ("name in [north]", "character 10: 'north' cannot be in a list."),
        ("sold.year", "Call a function by name, as in year(sold)."),
        ("1e999", "is not allowed"),
        (" ", "is empty"),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_remedy(text, expected):
    with pytest.raises(UserError, match=r"^dataset\.derive\.a") as caught:
        parse(text, "dataset.derive.a").evaluate(TABLE)
    assert expected in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        '__import__("os")',
        'open("made.txt", "w")',
        "x.__class__",
        "name.str.upper()",
        "(lambda: 1)()",
        "[a for a in x]",
        "x[0]",
        'f"{x}"',
        '"a" "b"',
        "(y := 1)",
        "abs(*x)",
        "x; x",
        "x\0",
    ],
)
def test_python_is_not_the_language(text):
    with pytest.raises(UserError):
        parse(text)


@pytest.mark.parametrize(
    "text",
    [
        "x" * (limits.EXPRESSION_CHARACTERS + 1),
        "x" + " + x" * (limits.EXPRESSION_DEPTH + 1),
        "-" * 4000 + "x",
        "(" * 2000 + "x" + ")" * 2000,
    ],
    ids=["long", "sum", "signs", "brackets"],
)
def test_an_expression_past_a_limit_is_refused(text):
    with pytest.raises(UserError, match="past the limit"):
        parse(text)


def test_an_expression_at_the_limit_works():
    depth = limits.EXPRESSION_DEPTH
    assert parse("x" + " + x" * depth).evaluate(TABLE).iloc[0] == 4 * (depth + 1)
    assert values(parse("9 ** 9 ** 9 ** 9").evaluate(TABLE)) == [_] * 4


@pytest.mark.parametrize("step", ['replace({}, "n", "nnnn")', "concat({0}, {0})"])
def test_text_cannot_grow_without_end(monkeypatch, step):
    monkeypatch.setattr(limits, "EXPRESSION_TEXT", 500)
    text = "name"
    for _ in range(5):
        text = step.format(text)
    with pytest.raises(UserError, match="would grow past the limit"):
        parse(text).evaluate(TABLE)


ATOMS = ["x", "made", "sold", "name", "member", "class", "0", "-2", "1e300", "null", "true"]
ATOMS += ['""', '"/"', '"2005-01-01"']
SIGNS = ["+", "-", "*", "/", "//", "%", "**", "==", "<", "and", "or", "is"]


def compound(parts):
    calls = st.tuples(st.sampled_from(list(FUNCTIONS)), st.lists(parts, min_size=3, max_size=3))
    return st.one_of(
        st.tuples(parts, st.sampled_from(SIGNS), parts).map(lambda t: f"({' '.join(t)})"),
        calls.map(lambda c: f"{c[0]}({', '.join(c[1][: len(FUNCTIONS[c[0]].needs)])})"),
    )


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.recursive(st.sampled_from(ATOMS), compound, max_leaves=6))
@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_any_expression_is_refused_or_gives_finite_values_that_ignore_other_rows(text):
    try:
        result = parse(text).evaluate(TABLE)
    except UserError:
        return
    assert result.dtype != "float64" or not np.isinf(result).any()
    assert values(parse(text).evaluate(TABLE.iloc[[2, 0]])) == values(result.iloc[[2, 0]])


def test_every_function_is_documented():
    named = re.findall(r"`(\w+)[(`]", (ROOT / "docs/derive.md").read_text())
    assert set(FUNCTIONS) <= set(named)
