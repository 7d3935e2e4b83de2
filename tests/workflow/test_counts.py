"""Counts, claim amounts, exposure and quantiles, through the commands."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_pinball_loss, mean_poisson_deviance, mean_tweedie_deviance

from tests.command import Command
from tests.manual import follow_page

QUICK = ["model.effort=quick", "repeats=1"]


def policies(seed, rows):
    """A table, and each row's expected number of claims."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": random.integers(18, 85, rows),
            "power": random.lognormal(4.4, 0.3, rows).round(1),
            "region": random.choice(["city", "town", "country"], rows),
            "years": random.uniform(0.05, 1, rows).round(3),
        }
    )
    young = table.age < 26
    logs = 0.7 * young + np.log(table.power / 80) * (0.6 + young) + 0.4 * (table.region == "city")
    expected = (0.2 * np.exp(logs) * table.years).to_numpy()
    return table.assign(claims=random.poisson(expected)), expected


def deliveries(seed, rows):
    random = np.random.default_rng(seed)
    distance, van = random.uniform(1, 30, rows).round(2), random.choice(["small", "large"], rows)
    minutes = 10 + distance * random.gamma(4, np.where(van == "small", 0.4, 0.7))
    return pd.DataFrame({"distance": distance, "van": van, "minutes": minutes.round(3)})


def predicted(cli, run, table, *options):
    table.to_csv(cli.folder / "rows.csv", index=False)
    cli("predict", run, "rows.csv", "-o", "out.csv", "--force", *options)
    return pd.read_csv(cli.folder / "out.csv")


@pytest.fixture(scope="module")
def guide(tmp_path_factory):
    """The command, in a folder where the page of the docs has been followed, and its output."""
    cli = Command(tmp_path_factory.mktemp("counts"))
    policies(0, 6000)[0].to_csv(cli.folder / "policies.csv", index=False)
    policies(1, 3000)[0].to_csv(cli.folder / "renewals.csv", index=False)
    deliveries(0, 2500).to_csv(cli.folder / "deliveries.csv", index=False)
    sealed = {"train policies.yaml monotone.power=increasing": "split.test=300"}
    return cli, " ".join(follow_page(cli, "docs/counts.md", sealed).values())


def test_the_default_path_is_within_two_percent_of_the_true_rates(guide):
    table, expected = policies(2, 20_000)
    claims = predicted(guide[0], "policies", table)["claims"]
    deviance = mean_poisson_deviance(table.claims, claims)
    assert deviance < 1.02 * mean_poisson_deviance(table.claims, expected)
    assert mean_poisson_deviance(table.claims, table.years * 0.27) > 1.02 * deviance


def test_a_prediction_is_in_proportion_to_the_exposure(guide):
    table = policies(3, 20)[0]
    claims = predicted(guide[0], "policies", pd.concat(table.assign(years=y) for y in (0, 1, 3)))
    none, one, three = claims["claims"].to_numpy().reshape(3, -1)
    assert not none.any()
    assert three == pytest.approx(3 * one)


def test_evaluate_and_score_take_the_exposure(guide):
    cli, (table, _) = guide[0], policies(1, 3000)
    table["expected"] = predicted(cli, "policies", table)["claims"]
    table.to_csv(cli.folder / "scored.csv", index=False)
    columns = ["--truth", "claims", "--prediction", "expected", "--exposure", "years"]
    scored = cli("score", "scored.csv", *columns, "--json").json["metrics"]
    evaluated = cli("evaluate", "policies", "renewals.csv", "--json").json["metrics"]
    for metrics, rows in ((scored, table), (evaluated, policies(0, 6000)[0])):
        ours = metrics["validation"]["poisson_deviance"]
        assert ours["low"] < ours["value"] < ours["high"]
        theirs = mean_poisson_deviance(table.claims, table.expected)
        assert ours["value"] == pytest.approx(theirs, rel=0.01)
        constant = table.years * rows.claims.sum() / rows.years.sum()
        baseline = metrics["baseline"]["poisson_deviance"]["value"]
        assert baseline == pytest.approx(mean_poisson_deviance(table.claims, constant), rel=0.01)
        assert metrics["baseline"]["gini"]["value"] == pytest.approx(0, abs=1e-9)


def test_the_sealed_rows_are_scored_and_the_exposure_is_no_feature(guide):
    assert guide[0]("test", "policies", "--json").json["metrics"]["test"]["gini"]["value"] > 0
    explained = guide[0]("explain", "policies").text
    assert "power" in explained and "years" not in explained


@pytest.mark.parametrize("wrong", [-1, np.nan])
def test_a_bad_exposure_is_refused_at_its_place(guide, wrong):
    cli, table = guide[0], policies(4, 50)[0]
    table.loc[5, "years"] = wrong
    table.to_csv(cli.folder / "bad.csv", index=False)
    for command in (
        ("predict", "policies", "bad.csv", "-o", "refused.csv"),
        ("train", "policies.yaml", "dataset.path=bad.csv"),
    ):
        message = " ".join(cli(*command, status=2).stderr.split())
        assert "row 7, column 'years'" in message and "is no exposure" in message


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("dataset.log_target=true", "does not go with dataset.exposure"),
        ("dataset.weight=years", "both dataset.exposure and dataset.weight"),
        ("dataset.exposure=claims", "both dataset.target and dataset.exposure"),
        ("quantile=1", "quantile"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(guide, override, message):
    assert message in guide[0]("train", "policies.yaml", override, status=2).stderr


def test_a_forest_scales_its_out_of_bag_predictions(guide):
    forest = "model={type: random_forest, n_estimators: 20, min_samples_leaf: 200, oob_score: true}"
    record = guide[0]("train", "policies.yaml", forest, "name=forest", "--json").json
    assert abs(record["metrics"]["oob"]["bias"]["value"]) < 0.05
    assert record["seed_noise"]["sd"]["poisson_deviance"] < 0.01


def test_a_deviance_that_is_infinite_is_undefined(guide):
    record = guide[0]("train", "policies.yaml", "model=tree", "name=tree", "--json").json
    assert record["metrics"]["validation"]["poisson_deviance"]["value"] is None
    assert any("poisson_deviance is undefined" in warning for warning in record["warnings"])


def test_claim_amounts_get_tweedie_s_loss(tmp_path):
    cli, tables = Command(tmp_path), []
    for seed, rows in ((0, 4000), (1, 10_000)):
        table, expected = policies(seed, rows)
        paid = np.random.default_rng(seed).gamma(2 * table.pop("claims"), 600).round(2)
        tables.append(table.assign(paid=paid))
    tables[0].to_csv(tmp_path / "paid.csv", index=False)
    cli("init", "paid.csv", "--target", "paid", "dataset.exposure=years")
    record = cli("train", "paid.yaml", *QUICK, "--json").json
    assert {member["config"]["loss"] for member in record["members"]} == {"tweedie"}
    ours = mean_tweedie_deviance(paid, predicted(cli, "paid", tables[1])["paid"], power=1.5)
    assert ours < 1.03 * mean_tweedie_deviance(paid, 1200 * expected, power=1.5)


def test_a_quantile_has_its_share_of_rows_below_it(guide):
    (cli, printed), table = guide, deliveries(1, 5000)
    minutes = predicted(cli, "deliveries", table)["minutes"]
    assert (table.minutes < minutes).mean() == pytest.approx(0.9, abs=0.02)
    best = 10 + table.distance * 6.6808 * np.where(table.van == "small", 0.4, 0.7)
    least = mean_pinball_loss(table.minutes, best, alpha=0.9)
    assert mean_pinball_loss(table.minutes, minutes, alpha=0.9) < 1.04 * least
    assert "Quantile 0.9:" in printed and "biased-totals" not in printed

    record = cli("evaluate", "deliveries", "rows.csv", "--json").json
    below = record["quantile_shares"]["validation"]["below"]
    assert below == pytest.approx((table.minutes < minutes).mean(), abs=0.002)
    constant = np.full(len(table), deliveries(0, 2500).minutes.quantile(0.9))
    baseline = mean_pinball_loss(table.minutes, constant, alpha=0.9)
    assert record["metrics"]["baseline"]["pinball"]["value"] == pytest.approx(baseline, rel=0.01)


@pytest.mark.parametrize(
    "keys",
    [
        ["model=linear"],
        ["model=gradient_boosting"],
        ["model=gradient_boosting", "monotone.distance=increasing"],
    ],
)
def test_a_stated_model_fits_the_quantile(guide, keys):
    record = guide[0]("train", "deliveries.yaml", *keys, "repeats=1", "name=one", "--json").json
    assert record["quantile_shares"]["validation"]["below"] == pytest.approx(0.9, abs=0.035)
    scores = {part: one["pinball"]["value"] for part, one in record["metrics"].items()}
    assert scores["validation"] < 0.6 * scores["baseline"]


def test_a_model_without_quantiles_is_refused(guide):
    refused = guide[0]("train", "deliveries.yaml", "model=random_forest", status=2)
    assert "cannot predict a quantile" in refused.stderr
