"""Each encoder, model and function in onnxruntime, against its own `transform` or `predict`."""

# ruff: noqa: E402
import typing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

onnx = pytest.importorskip("onnx", reason="needs the extra `onnx`")
onnxruntime = pytest.importorskip("onnxruntime", reason="needs the extra `onnx`")

from mlassess.assessment.calibration import Calibration
from mlassess.config.model import MODELS as MODEL_TYPES
from mlassess.datasets.expressions.functions import FUNCTIONS, OPERATORS
from mlassess.datasets.expressions.parser import parse
from mlassess.datasets.layout import Layout
from mlassess.errors import UserError
from mlassess.export import features, models
from mlassess.export.features import dense
from mlassess.export.graph import Graph
from mlassess.export.inputs import GraphTable
from mlassess.export.predictor import to_onnx
from mlassess.features.arrays import Arrays
from mlassess.features.blocks import Block, Blocks
from mlassess.features.cells import CellIndex, Indicators, NumberKey
from mlassess.features.matrix import Columns, fit_columns
from mlassess.features.quantities import Operation, Quantity
from mlassess.reading.kinds import CategoryColumn, DateColumn, NumberColumn
from mlassess.workflow.group_effects import GroupEffects
from tests.fits import fit, rows_of, typed


def made_up(rows, seed, far=False):
    random = np.random.RandomState(seed)
    hours = random.randint(0, 24 * 365 * (9 if far else 4), rows)
    table = pd.DataFrame(
        {
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.sort(hours), "h"),
            "born": random.randint(1950, 2000, rows),
            "shop": [f"s{number}" for number in random.randint(0, 80 + 9 * far, rows)],
            "kind": random.choice(["a", "b", "c", *["new"] * far], rows),
            "size": random.normal(size=rows) * (1 + 20 * far * random.rand(rows) ** 8),
            "price": np.exp(random.normal(3, 1.5, rows)).round(1),
            "model": random.randint(0, 15 + far, rows),
            "stamp": 1.7e9 + random.randint(0, 500, rows),
            "tiny": random.normal(size=rows) * 1e-9,
        }
    )
    for name in table if far else ["kind", "price", "born"]:
        table[name] = table[name].mask(random.rand(rows) < 0.1)
    return table


TABLE, NEW = made_up(600, 0), typed(made_up(333, 1, far=True))
SIGNAL = (
    np.sin(3 * TABLE["size"])
    + TABLE["shop"].str[1:].astype(int) % 2
    + (TABLE["kind"] == "b") * (TABLE["model"] % 3)
    + TABLE["price"].isna()
    + np.linspace(0, 2, len(TABLE))
    + 3 * (TABLE["day"].dt.day == 25)
).to_numpy()
TARGETS = {"amount": np.exp(SIGNAL / 2), "two": SIGNAL > 2, "three": np.digitize(SIGNAL, [1, 2.5])}
EVERYTHING = {"ages": True, "ratios": 3, "target_encoding": True, "crosses": 4, "holidays": True}


def layout_of(table, **more):
    def kind(name, cells):
        if cells.dtype == "category":
            return CategoryColumn(name=name, levels=list(cells.cat.categories))
        return (DateColumn if cells.dtype.kind == "M" else NumberColumn)(name=name)

    return Layout(features=[kind(*one) for one in table.items()], **more)


def run(model, table):
    onnx.checker.check_model(model)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    feed = {}
    for one in session.get_inputs():
        cells = table[one.name]
        if cells.dtype.kind == "M":
            cells = (cells - pd.Timestamp("1970")) / pd.Timedelta(seconds=1)
        cells = cells if cells.dtype.kind == "f" else cells.astype(object).fillna("")
        feed[one.name] = cells.to_numpy()[:, None]
    return session.run(None, feed)


def computed(make, layout, table):
    """(rows, lines) of the tensor that `make` gives for the graph's table."""
    inputs = GraphTable(Graph(), layout, [])
    tensor = make(inputs)
    output = onnx.helper.make_tensor_value_info(tensor.name, tensor.dtype, [len(tensor), None])
    sets = [onnx.helper.make_opsetid(*one) for one in (("", 21), ("ai.onnx.ml", 4))]
    graph = inputs.graph.to_proto(inputs.declared(), [output])
    return run(onnx.helper.make_model_gen_version(graph, opset_imports=sets), table)[0].T


def encoded(whole, trained, table):
    return computed(lambda t: dense(features.encode([whole], t)[0]), layout_of(trained), table)


def trained(model, target, timed=False):
    more = {"times": TABLE["day"].to_numpy()} if timed else {}
    return fit(model, rows_of(TABLE, TARGETS[target], target != "amount", **more))


def assert_agrees(predictor, table=NEW):
    expected = predictor.outputs(table, 1)
    classes = list("xyz")[: expected.shape[1]] if expected.shape[1] > 1 else []
    predictor = replace(predictor, are_scores=False)
    found = run(to_onnx(predictor, layout_of(typed(TABLE)), classes, None), table)
    np.testing.assert_allclose(found[-1].reshape(expected.shape), expected, rtol=1e-7, atol=1e-8)
    if classes:
        is_clear = np.diff(np.sort(expected), axis=1)[:, -1] > 1e-9
        labels = np.take(classes, predictor.decide(expected, table))
        assert list(found[0][is_clear]) == list(labels[is_clear])


BOOSTING = {"type": "gradient_boosting", "n_estimators": 12, "min_samples_leaf": 3}
SETS = {"min_data_per_group": 1, "cat_smooth": 1.0}
PROCESS = {"type": "gaussian_process", "max_iter": 2}
CASES = [
    ({"type": "sgd"}, "amount"),
    ({"type": "sgd", "loss": "hinge"}, "three"),
    ({"type": "sgd", "loss": "modified_huber"}, "three"),
    ({"type": "sgd", "loss": "log_loss", "bagging": {"n_estimators": 2}}, "three"),
    ({"type": "linear", "features": EVERYTHING}, "three"),
    ({"type": "linear", "loss": "poisson"}, "amount"),
    ({"type": "tree"}, "two"),
    ({"type": "tree", "min_samples_split": 1.0, "min_samples_leaf": 400}, "amount"),
    ({"type": "random_forest", "n_estimators": 3, "features": EVERYTHING}, "amount"),
    ({"type": "extra_trees", "n_estimators": 3, "min_samples_leaf": 4}, "three"),
    ({"type": "scratch_forest", "n_estimators": 3, "splitter": "sets"}, "amount"),
    (BOOSTING | SETS | {"features": EVERYTHING}, "three"),
    (BOOSTING | {"bagging": {"n_estimators": 2}}, "two"),
    (BOOSTING | {"trend": True}, "amount"),
    (BOOSTING | {"loss": "poisson"}, "amount"),
    (BOOSTING | {"loss": "tweedie"}, "amount"),
    (PROCESS | {"features": EVERYTHING}, "three"),
    ({"type": "blend", "members": [{"type": "linear"}, {"type": "tree", "max_depth": 3}]}, "two"),
]


@pytest.mark.parametrize(("model", "target"), CASES, ids=lambda one: str(one)[:45])
def test_each_model_and_its_features(model, target):
    predictor = trained(model, target, timed=True)
    for pipeline in predictor.pipelines:
        matrix = pipeline.features.transform(NEW)
        expected = matrix.toarray() if hasattr(matrix, "toarray") else matrix
        found = encoded(pipeline.features, typed(TABLE), NEW)
        np.testing.assert_allclose(found, expected, rtol=2e-7, atol=1e-12)
    assert_agrees(predictor)


def test_a_gaussian_process_with_mixed_columns_and_local_experts():
    table = made_up(1000, 2)[["size", "tiny"]]
    wiggly = np.sin(5 * table["size"]) * np.cos(3e9 * table["tiny"])
    model = {"type": "gaussian_process", "n_centers": 20, "n_neighbors": 200, "mixing": True}
    predictor = fit(model, rows_of(table, wiggly))
    assert predictor.single.model.experts and len(predictor.single.model.kernel.mixed)
    assert_agrees(predictor)
    assert_agrees(predictor, NEW[:1])


def test_a_gaussian_process_of_many_categories():
    random = np.random.RandomState(0)
    wide = {f"c{n}": np.array(list("abcdefghijkl"))[random.randint(0, 12, 20)] for n in range(6)}
    table = typed(pd.DataFrame(wide).sample(300, replace=True, random_state=0))
    table["size"] = random.normal(size=300)
    predictor = fit(PROCESS, rows_of(table, table["size"] + (table["c0"] == "a")))
    table = table.assign(c1=table["c1"].array[::-1])
    found = run(to_onnx(predictor, layout_of(table), [], None), table)[0]
    np.testing.assert_allclose(found, predictor.outputs(table, 1)[:, 0], atol=1e-7)


def test_tallies_of_a_sequence():
    bases = pd.DataFrame(np.random.RandomState(0).choice(list("ACGT"), (200, 16))).add_prefix("b")
    model = BOOSTING | {"features": {"tallies": True}}
    whole = fit(model, rows_of(bases, (bases == "G").sum(axis=1))).single.features
    assert "tallies" in {block.kind for block in whole.blocks}
    new = typed(bases.assign(b3="N", b9=bases["b9"].mask(bases["b0"] == "A")))
    np.testing.assert_array_equal(encoded(whole, typed(bases), new), whole.transform(new))


def test_whatever_auto_can_plan_has_an_export():
    """A new model, block or quantity fails here until it is exported."""
    assert {model["type"] for model, _ in CASES} == set(MODEL_TYPES) - {"auto", "estimator"}
    blocks = {one.__name__ for one in typing.get_args(typing.get_args(Block)[0])}
    assert blocks - {one.__name__ for one in features.ENCODERS} == {"Words", "TextSummary"}
    own = {one for one in models.LinearModel.__base__.__subclasses__() if "mlassess." in str(one)}
    assert {one.__name__ for one in own - set(models.MODELS)} <= {"EstimatorModel"}


@pytest.mark.parametrize(("target", "timed"), [("amount", True), ("two", False)])
def test_every_member_of_auto(target, timed):
    from mlassess.models.auto import Auto

    more = {"times": TABLE["day"].to_numpy()} if timed else {}
    rows = rows_of(TABLE, TARGETS[target], target != "amount", **more)
    plan = Auto(type="auto", effort="thorough").plan(rows, len(rows), "rmse", False)
    for member in plan.members.values():
        section = member.model_dump(exclude_none=True)
        cheaper = {"n_estimators": 8, "early_stopping": False, "max_iter": 2}
        assert_agrees(fit(section | {k: v for k, v in cheaper.items() if k in section}, rows))


def every_day():
    """Around the years in which the calendar is least regular."""
    starts = np.array(["1599-12", "1899-12", "1968-12", "1999-12", "2099-12", "2369-06"], "M8[us]")
    steps = np.arange(2200) * np.timedelta64(83_999, "s")
    return pd.DataFrame({"day": np.append((starts[:, None] + steps).ravel(), np.datetime64("NaT"))})


def test_the_parts_of_dates():
    table = every_day()
    whole, _ = fit_columns(Arrays.of(table), ["day"], {})
    np.testing.assert_array_equal(encoded(whole, table, table), whole.transform(table))


@pytest.mark.parametrize("operation", typing.get_args(Operation))
def test_each_quantity(operation):
    pairs = {"minus": ("day", "born"), "over": ("size", "model"), "times": ("size", "price")}
    quantity = Quantity(operation, pairs.get(operation, ("day",)))
    table = NEW if operation in pairs else every_day()
    found = computed(lambda t: features.encode([quantity], t)[0], layout_of(table), table)
    np.testing.assert_allclose(found[:, 0], quantity.values(Arrays.of(table)), atol=1e-12)


def test_a_geometric_blend():
    assert_agrees(replace(trained(CASES[-1][0], "three"), geometric=True))


def test_calibration_a_threshold_and_group_effects():
    groups = [["s1", 3.0], ["s2", None], [None, 4.0], *([f"s{n}", 5.0] for n in range(40))]
    shifts = np.linspace(-0.4, 0.4, len(groups))[:, None]
    classes = trained({"type": "tree", "max_depth": 3}, "two")
    for floor in (0.01, None):
        calibration = Calibration("softmax", 0.7, [0.2, -0.1], floor)
        assert_agrees(replace(classes, calibration=calibration, threshold=0.3))
    effects = GroupEffects(["shop", "model"], groups, (shifts * [1, -1]).tolist())
    grouped = replace(classes, group_effects=effects)
    assert (grouped.outputs(NEW, 1) != classes.outputs(NEW, 1)).any()
    assert_agrees(grouped)
    amounts = trained({"type": "tree", "max_depth": 3}, "amount")
    for in_logs, relative in ((False, False), (True, False), (False, True)):
        effects = GroupEffects(["shop", "model"], groups, (5 * shifts).tolist(), relative)
        assert_agrees(replace(amounts, group_effects=effects, in_logs=in_logs, never_negative=True))


CELLS = typed(
    {
        "x": [1000, -2.5, 0, np.nan, 8, 0.125, 1234.5678, 7],
        "y": [3, 2, 0, 1, np.nan, -0.1, -7, 1],
        "flag": [1, 0, np.nan, 1, 0, 0, 1, 1],
        "yes": ["Yes", "No", "Yes", None, "No", "Yes", "No", "No"],
        "a": ["North-1", "south - 22", None, "Éa", "7.5", "a-b-c", "x.y", "unseen-3"],
        "b": ["north-1", "Q", "Q", "éa", None, "Q", "Q", "unseen-3"],
        "day": pd.to_datetime(
            ["2024-02-29 13:45", None, "1969-12-31 23:59", "2021-01-03 00:00"] * 2
        ).as_unit("us"),
    }
)
EXPRESSIONS = [
    *(f"x {sign} y" for sign in ("+", "-", "*", "/", "//", "%", "**", "==", "!=", "<", "<=", ">")),
    *(
        f"{name}(x)"
        for name in [
            "abs",
            "sqrt",
            "exp",
            "log",
            "log1p",
            "log2",
            "log10",
            "sin",
            "cos",
            "floor",
            "ceil",
            "round",
        ]
    ),
    *(
        f"{name}(day)"
        for name in ["year", "quarter", "month", "week", "day", "weekday", "day_of_year"]
    ),
    *("-x", "+x", "0 <= x >= y", "round(x, 2)", "round(x, -2)", "clip(x, y, 5)", "2 + 3"),
    *("min(x, y, 2)", "max(x, y)", "x in [0, 8]", "flag and y > 0", "yes or not flag", "yes * 2"),
    *("where(flag, x, null)", "coalesce(x, y, 4)", "is_missing(x)", "is_missing(a)"),
    *("floor(log10(x))", "hour(day)", "minute(day)", "day - '2020-01-01'", "day > '2021-01-03'"),
    *("date(2023, y, 31)", "date(x + 1016, 2, 29)", "add_days(day, x)", "max(day, '2021-06-01')"),
    *("a == 'NORTH-1'", "'unseen-3' != a", "a == b", "a in ['éA', 'x.y', 'xzy']", "yes == true"),
    *("contains(a, 'H-')", "startswith(a, 'x.')", "endswith(a, '3')", "number(a)", "number(flag)"),
    *("number(part(a, '-', 2))", "part(a, '-', 1)", "part(a, '-', -2)", "lower(a)", "upper(b)"),
    *("concat(a, '_', b)", "concat(b, year(day))", "text(y)", "coalesce(a, b, 'none')"),
    *("where(y > 1, a, 'other')", "where(flag, 'big', null)", "part(a, '-', 1) == 'unseen'"),
]
REFUSED = ["left(a, 2)", "right(a, 2)", "len(a)", "replace(a, 'a', 'b')", "text(day)"]


def derived(text):
    expected = parse(text).evaluate(CELLS)
    seen = CELLS.assign(a=CELLS["a"].cat.remove_categories("unseen-3"), made=expected)
    layout = layout_of(seen, derive={"made": text})
    return computed(lambda table: table[["made"]], layout, CELLS)[:, 0], expected


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_each_function_of_an_expression(text):
    found, expected = derived(text)
    if expected.dtype == "category":
        expected = expected.cat.codes + 1
    elif expected.dtype.kind == "M":
        expected = (expected - pd.Timestamp("1970")) / pd.Timedelta(microseconds=1)
    np.testing.assert_allclose(found, expected, rtol=1e-13)


@pytest.mark.parametrize("text", REFUSED)
def test_what_onnx_cannot_do_to_text_is_refused_by_name(text):
    with pytest.raises(UserError, match=r"dataset\.derive\.made.*--format mlflow") as caught:
        derived(text)
    assert text[:4] in str(caught.value)


def test_every_function_is_tried():
    tried = " ".join(EXPRESSIONS + REFUSED)
    assert [name for name in FUNCTIONS if f"{name}(" not in tried] == []
    assert [name for name in OPERATORS if name.removeprefix("unary ") not in tried] == []


def test_a_derived_number_finds_its_level_whatever_its_last_digit():
    table = typed({"count": np.arange(3000)})
    table["made"] = np.log1p(table["count"] / 7)
    key = NumberKey.fit(Quantity("value", ("made",)), Arrays.of(table))
    whole = Blocks(Columns([], False), False, [Indicators(CellIndex([key], [5, 77]), 1.0)], False)
    layout = layout_of(table, derive={"made": "log1p(count / 7)"})
    codes = computed(lambda t: features.encode([whole, key], t)[1], layout, table)
    np.testing.assert_array_equal(codes[:, 0], np.arange(3000) + 1)


def test_the_spellings_of_categories_and_of_missing_values():
    kinds = [
        CategoryColumn(name="word", levels=["New York", "NA", "7"]),
        CategoryColumn(name="truth", levels=["No", "Yes"]),
        NumberColumn(name="number"),
    ]
    table = pd.DataFrame(
        [
            (" NEW YORK ", "TRUE", 1.0),
            ("NA", "NA", -200.0),
            ("7.00E+00", "0", np.inf),
            ("8", "unknown", -np.inf),
            ("  ", "7", np.nan),
        ],
        columns=["word", "truth", "number"],
    )
    layout = Layout(features=kinds, na_values=["-200", "unknown"])
    expected = [[1, 2, 1], [2, 0, np.nan], [3, 1, np.nan], [-1, 0, np.nan], [0, -1, np.nan]]
    np.testing.assert_array_equal(computed(lambda t: t[table.columns], layout, table), expected)
