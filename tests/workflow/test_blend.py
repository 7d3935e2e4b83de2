import numpy as np
import pytest

from mlassess.workflow.spec import Workflow
from mlassess.workflow.weights import choose_weights
from tests.fits import fit, predict, rows_of
from tests.tables import customers, write_experiment

STUMP, LINEAR = {"type": "tree", "max_depth": 1}, {"type": "linear", "alpha": 1}
TABLE = customers(200)
COLUMNS = TABLE[["kind", "size"]]


def blend(*members, **more):
    return {"type": "blend", "members": list(members), **more}


def weights_for(outputs, truth, metric="rmse", **more):
    rows = rows_of({"x": truth}, truth, **more)
    stacked = np.array(outputs)[:, :, None]
    return choose_weights(stacked, rows, np.arange(len(truth)), Workflow(None, metric))


def test_given_weights_give_that_mean_of_the_members_also_when_nested():
    rows = rows_of(COLUMNS, TABLE["amount"])
    stump, line = (predict(fit(model, rows), COLUMNS) for model in (STUMP, LINEAR))
    inner = blend(STUMP, LINEAR, weights=[1, 1])
    both = fit(blend(inner, LINEAR, weights=[2, 3]), rows)
    np.testing.assert_allclose(predict(both, COLUMNS), 0.2 * stump + 0.8 * line)


@pytest.mark.parametrize("unit", [1e308, 5e-324])
def test_only_the_ratio_of_given_weights_counts(unit):
    rows = rows_of(COLUMNS, TABLE["amount"])
    assert fit(blend(STUMP, LINEAR, weights=[unit, unit]), rows).weights == [0.5, 0.5]


def test_a_member_that_overfits_gets_little_weight():
    members = fit(blend("tree", LINEAR), rows_of(COLUMNS, TABLE["amount"])).members
    assert members[0]["weight"] < 0.3 and members[0]["value"] > members[1]["value"]


@pytest.mark.parametrize("unit", [1, 1e-300])
def test_independent_errors_are_weighted_by_their_precision(unit):
    random = np.random.RandomState(0)
    truth = random.normal(size=20_000)
    outputs = [truth + random.normal(0, spread, len(truth)) for spread in (1, 2, 30)]
    found = weights_for(unit * np.array(outputs), unit * truth)
    np.testing.assert_allclose(found, [0.8, 0.2, 0], atol=0.015)


def test_the_weights_are_for_the_primary_metric_and_the_weighted_rows():
    truth = np.tile([0.0, 0, 0, 4], 1000)
    outputs = [np.zeros(4000), np.ones(4000)]  # the median, and the mean
    assert weights_for(outputs, truth, "mae")[0] > 0.9 > 0.1 > weights_for(outputs, truth)[0]
    assert weights_for(outputs, truth, weights=1.0 * (truth == 0))[0] == 1


def test_with_too_few_rows_to_judge_them_the_members_weigh_the_same():
    predictor = fit(blend(STUMP, LINEAR), rows_of({"x": [1, 2]}, [1, 2]))
    assert predictor.weights == [0.5, 0.5] and "weigh the same" in predictor.warnings[0]


@pytest.mark.slow
def test_a_blend_is_an_ordinary_run(cli):
    model = blend(STUMP, STUMP | {"max_depth": 3}, "linear")
    run = cli.json(
        "train", write_experiment(cli, "bought", TABLE, model, threshold={"maximize": "f1"})
    )
    assert [member["name"] for member in run["members"]] == ["tree_1", "tree_2", "linear"]
    assert sum(member["weight"] for member in run["members"]) == pytest.approx(1)
    assert run["metrics"]["validation"]["roc_auc"]["value"] > 0.8
    cli("predict", run["id"], "table.csv", "-o", "out.csv")


def test_balancing_undoes_the_weight_of_a_whole_class():
    random = np.random.RandomState(0)
    truth = (random.rand(3000) < 0.3).astype(int)
    chances = np.clip(truth + random.normal(0, [[0.4], [0.5]], (2, 3000)), 0.05, 0.95)
    chances[1, truth == 1] = 0.9  # the second member is the better on the rare class only
    outputs = np.stack([1 - chances, chances], axis=2)
    found = [
        choose_weights(
            outputs,
            rows_of({"x": truth}, truth, True, weights=weights),
            np.arange(3000),
            Workflow(None, "balanced_accuracy"),
        )
        for weights in (None, np.where(truth, 20.0, 1.0))
    ]
    np.testing.assert_allclose(*found, atol=0.002)
