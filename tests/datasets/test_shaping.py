"""Derived columns, the training filter, weights, free text and missing-value codes."""

import numpy as np
import pytest

from mlassess.errors import UserError

SALES = "id,sold,made,model,y\nA1,2010-05-01,2004,X12,10\nB2,2011-05-01,1000,Y07,1000\n"
KEYS = {
    "id": "id",
    "drop": ["sold", "made", "age"],
    "na_values": {"made": ["1000"]},
    "derive": {"age": "year(SOLD) - made", "twice": "2 * age", "yard": "left(id, 1)"},
}


def test_derived_columns_use_dropped_and_earlier_ones_in_training_and_new_rows(files):
    data = files.load(SALES, **KEYS)
    assert (data.features, data.derived) == (["model", "twice", "yard"], ("age", "twice", "yard"))
    assert (files.values(data.columns["twice"]), data.target.tolist()) == ([12, None], [10, 1000])
    new = "made,sold,model,id,twice\n1000,2020-01-01,X12,B9,5\n2015,2020-01-01,X12,A9,5\n"
    predicted = files.predict(data, new)
    labelled = files.load(
        new.replace("5\n", "5,1\n").replace("ce\n", "ce,y\n"), layout=data.layout, **KEYS
    )
    for columns in (predicted, labelled.columns):
        assert files.values(columns["twice"]) == [None, 10]
        assert columns["yard"].tolist() == ["B", "A"]
    with pytest.raises(UserError, match="lacks the column 'made'"):
        files.predict(data, "sold,model,id\n2020-01-01,X12,B9\n")


def test_a_layout_needs_only_what_its_features_are_derived_from(files):
    layout = files.load(SALES, **KEYS).layout
    assert layout.keeping(["model"]).required == ["model"]
    assert layout.keeping(["twice"]).required == ["sold", "made"]


def test_a_derived_column_takes_a_role_and_no_codes_for_gaps(files):
    derive = {"late": "made - 2004", "w": "made / 1000", "tail": "right(model, 2)"}
    data = files.load(SALES, derive=derive, categorical=["late"], weight="w", na_values=["0"])
    assert (data.columns["late"].tolist(), data.weights.tolist()) == (["0", "-1004"], [2.004, 1])
    assert data.columns["tail"].tolist() == ["12", "07"]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"derive": {"a": "Y / made"}}, "dataset.derive.a uses the target"),
        ({"derive": {"a": "maid + 1"}}, "no column 'maid' (dataset.derive.a)"),
        ({"derive": {"a": "b + 1", "b": "made"}}, "dataset.derive.a uses 'b' before it is derived"),
        ({"derive": {"Made": "made + 1"}}, "already has a column 'Made'"),
        ({"derive": {"a": "made +"}}, "dataset.derive.a"),
        ({"derive": {"a": "year(model)"}}, "dataset.derive.a"),
        ({"derive": {"a": "made"}, "target": "a"}, "'a' is a derived column"),
        ({"train_where": "maid > 1"}, "no column 'maid' (dataset.train_where)"),
        ({"train_where": "made > 3000"}, "no row of t.csv meets"),
        ({"na_values": {"maid": ["1"]}}, "no column 'maid' (dataset.na_values)"),
        ({"weight": "y"}, "in both dataset.target and dataset.weight"),
        ({"weight": "model"}, "dataset.weight needs numbers"),
    ],
)
def test_mistakes_are_refused_with_their_key(files, keys, expected):
    assert expected in files.refusal(SALES, **keys)


@pytest.mark.parametrize(
    ("condition", "task"),
    [
        ('sold < "2011-01-01"', "regression"),
        ("age > 0", "regression"),
        ('id == "A1"', "regression"),
        ("y < 500", "regression"),
        ('y == "10"', "classification"),
    ],
)
def test_train_where_marks_rows_and_removes_none(files, condition, task):
    assert files.load(SALES, task, train_where=condition, **KEYS).trainable.tolist() == [
        True,
        False,
    ]


def test_weights_are_no_feature_and_rows_without_a_target_need_none(files):
    data = files.load("x,w,y\n1,0.5,1\n2,,\n3,0,2\n", weight="w")
    assert (data.features, data.weights.tolist()) == (["x"], [0.5, 0])


@pytest.mark.parametrize(
    ("weight", "expected"),
    [
        ("-1", "row 3, column 'w': '-1' is no weight"),
        ("", "an empty cell is no"),
        ("0", "every weight is 0"),
    ],
)
def test_faulty_weights(files, weight, expected):
    assert expected in files.refusal(f"x,w,y\n1,0,1\n2,{weight},2\n", weight="w")


def phrases(form, count=60):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefgh"), 5)) for _ in range(40)]
    return [form(*rng.choice(words, 8), row) for row in range(count)]


@pytest.mark.parametrize(
    "form",
    [
        lambda *words: " ".join(words[:8]).title(),
        lambda *words: "{} was {}, {}.".format(*words).capitalize(),
        lambda *words: f"这个产品的质量非常好我很喜欢{words[-1]}",
    ],
)
def test_free_text_is_a_feature_as_written(files, form):
    cells = phrases(form)
    data = files.load(files.table(*cells, ""))
    assert (data.text, data.warnings) == (("x",), [])
    assert files.values(data.columns["x"]) == [*cells, None]
    assert files.predict(data, files.table("12.0"))["x"].tolist() == ["12.0"]


@pytest.mark.parametrize(
    "form",
    [
        lambda *words: "{}, Mr. {} {}".format(*words).title(),
        lambda *words: "{8} {0} Street, {1}".format(*words).title(),
        "{}.{}@{}.com".format,
        "https://{}.org/{}/{}-{}".format,
        "{0}-{1}-{2}-{3}-{8}".format,
    ],
)
def test_names_and_codes_that_differ_in_nearly_every_row_are_no_feature(files, form):
    cells = phrases(form)
    table = "z;" + files.table(*cells, *cells[:3]).replace("\n", "\n1;").removesuffix("1;")
    data = files.load(table)
    assert data.features == ["z"] and "nearly every row" in data.warnings[0]
    assert files.load(table, text=["x"]).text == ("x",)


def test_a_few_long_descriptions_are_categories(files):
    cells = phrases(lambda *words: " ".join(words[:8]), 25) * 8
    assert files.load(files.table(*cells)).text == ()


def test_a_chain_of_concat_is_refused_before_any_of_it_is_computed(files):
    derive = {f"c{step + 1}": f"concat(c{step}, C{step})" for step in range(60)}
    message = files.refusal("c0,y\nab,1\n", derive=derive)
    assert message.startswith("dataset.derive.c9 would join 512 cells")
    sums = {f"c{step + 1}": f"c{step} + c{step}" for step in range(12)}
    assert files.load("c0,y\n1,1\n", derive=sums).columns["c12"][0] == 4096


def test_derived_columns_share_one_limit_on_text(files, monkeypatch):
    monkeypatch.setattr("mlassess.limits.EXPRESSION_TEXT", 10)
    derive = dict.fromkeys("abc", "concat(x, x)")
    assert "derive.c takes the derived columns past" in files.refusal("x,y\nab,1\n", derive=derive)
