import pytest

from mlassess.config.loading import load_config
from mlassess.config.schema import Config
from mlassess.errors import UserError
from tests.command import ROOT

TABLE = "task: classification\ndataset:\n  path: absent.csv\n  target: y\n"
SGD = TABLE + "model:\n  type: sgd\n"
FOREST = TABLE + "model:\n  type: random_forest\n"


def load(tmp_path, text, *overrides):
    (tmp_path / "c.yaml").write_text(text)
    return load_config(tmp_path / "c.yaml", overrides)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (FOREST + "  n_estimator: 5\n", ["line 7", "n_estimator", "'n_estimators'"]),
        (FOREST + "metric: [f1]\n", ["line 7", "'metrics'"]),
        (FOREST + "target: y\n", ["line 7", "'dataset.target'"]),
        (FOREST + "  max_depth: 2\n  max_depth: 3\n", ["line 8", "repeated", "line 7"]),
        (FOREST + "  n_estimators: many\n", ["line 7", "'many'", "whole number"]),
        (FOREST + "  n_estimators: true\n", ["line 7", "whole number"]),
        (FOREST + "  bootstrap: yes\n", ["line 7", "'yes'", "true or false"]),
        (FOREST + "  max_features: 1.5\n", ["line 7", "1.5", "sqrt"]),
        (FOREST + "  min_samples_split: 1\n", ["line 7", "2 rows or more"]),
        (FOREST + "  bagging: {}\n", ["line 7", "random_forest has no such parameter"]),
        (FOREST + "  bootstrap: false\n  oob_score: true\n", ["line 8", "out of bag"]),
        (SGD + "  bagging: {n_estimator: 3}\n", ["line 7", "'n_estimators'"]),
        (SGD + "  loss: squared_error\n", ["line 7", "not for classification"]),
        (SGD + "  loss: hinge\nmetrics: [log_loss]\n", ["line 8", "needs probabilities"]),
        (TABLE + "model:\n  type: random_forrest\n", ["line 6", "'random_forest'"]),
        (TABLE + "model: {}\n", ["line 5", "type"]),
        (TABLE, ["model", "required"]),
        (SGD + "metrics:\n  - f1\n  - rmse\n", ["line 9", "does not suit classification"]),
        (SGD + "metrics: [acuracy]\n", ["line 7", "'accuracy'"]),
        (SGD + "split: {type: time}\n", ["line 7", "a time split needs this key"]),
        (SGD + "split: {type: random, validation: 2012-01-01}\n", ["line 7", "needs a time split"]),
        (SGD + "split: {type: time, column: d, validation: 01/02/2012}\n", ["2012-01-01"]),
        (SGD + "split: {type: time, column: d, gap: 7 moons}\n", ["'7 moons'", "7d"]),
        (SGD + "threshold: 1.5\n", ["line 7", "threshold: 1.5"]),
        (SGD + "threshold: {min_precison: 0.9}\n", ["'min_precision'"]),
        (SGD + "threshold: {min_precision: 0.9, min_recall: 0.9}\n", ["one of"]),
        (SGD + "gates:\n  - {metric: f1}\n", ["line 8", "a gate is one of"]),
        (SGD + "gates:\n  - {finding: leak}\n", ["line 8", "'leakage'"]),
        (SGD + "silence: [drift]\ngates: [{finding: drift}]\n", ["cannot fail"]),
        (SGD + "gates: [{finding: prediction-drift}]\n", ["only `monitor` raises"]),
        (SGD + "split: none\ngates: [{metric: f1, min: 0.5}]\n", ["no validation rows"]),
        (SGD + "name: !!python/object/apply:os.getcwd []\n", ["line 7", "tag"]),
        (SGD + "\tseed: 1\n", ["line 7", "not valid YAML"]),
        ("just words", ["mapping"]),
    ],
)
def test_a_fault_is_named_before_any_data_loads(cli, text, expected):
    message = cli.refusal("train", cli.write("c.yaml", text).name)
    assert message.count("\n") == 1
    for part in ("c.yaml", *expected):
        assert part in message


def test_yaml_traps_do_not_bite(tmp_path):
    text = "task: classification\nname: 1.10\nseed: 010\nmodel: {type: sgd, alpha: 1e-4}\n"
    text += "dataset: {path: a.csv, target: on, positive: Yes, na_values: [NO, 007, 12:30]}\n"
    config = load(tmp_path, text)
    assert (config.name, config.seed, config.model.alpha) == ("1.10", 10, 0.0001)
    assert (config.dataset.target, config.dataset.positive) == ("on", "Yes")
    assert config.dataset.na_values == ["NO", "007", "12:30"]


def test_one_feature_is_not_all_features(tmp_path):
    assert repr(load(tmp_path, FOREST, "model.max_features=1").model.max_features) == "1"
    assert repr(load(tmp_path, FOREST, "model.max_features=1.0").model.max_features) == "1.0"
    assert load(tmp_path, FOREST).model.max_features == "sqrt"


def test_overrides_reach_any_key(tmp_path):
    changes = ["model.type=scratch_forest", "split.folds=3", "metrics=[f1, brier]", "name=a: b"]
    config = load(tmp_path, FOREST + "  n_estimators: 7\n", *changes)
    assert (config.model.type, config.model.n_estimators) == ("scratch_forest", 7)
    assert (config.split.folds, config.metrics, config.name) == (3, ["f1", "brier"], "a: b")


def test_an_override_keeps_the_type_of_a_section_written_in_short():
    short = {"dataset": "digits", "split": "none", "model": "sgd"}
    config = load_config(short, ["dataset.positive=5", "split.test=0.1", "model.alpha=1"])
    assert (config.dataset.type, config.split.type, config.model.type) == ("digits", "none", "sgd")


def test_oob_score_lapses_only_with_another_model():
    forest = {"dataset": "digits", "model": {"type": "random_forest", "oob_score": True}}
    assert not load_config(forest, ["model.type=gradient_boosting"]).model.oob_score
    assert load_config(forest, ["model.type=scratch_forest"]).model.oob_score
    with pytest.raises(UserError, match="no row is ever out of bag"):
        load_config(forest, ["model.bootstrap=false"])


def test_another_models_parameter_is_refused_until_it_is_removed(tmp_path):
    text = FOREST + "  n_estimators: 7\n"
    with pytest.raises(UserError, match=r"line 7.*model.n_estimators=null"):
        load(tmp_path, text, "model.type=sgd")
    assert load(tmp_path, text, "model.type=sgd", "model.n_estimators=null").model.type == "sgd"
    with pytest.raises(UserError, match=r"command line: model.max_dept.*'max_depth'"):
        load(tmp_path, text, "model.max_dept=3")


def test_lightgbm_names_work_and_override_ours(tmp_path):
    text = TABLE + "model: {type: gradient_boosting, max_leaf_nodes: 9}"
    assert load(tmp_path, text, "model.num_leaves=5").model.max_leaf_nodes == 5


def test_paths_are_relative_to_where_they_were_written(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    assert load(tmp_path, SGD).dataset.path == str(tmp_path / "absent.csv")
    assert load(tmp_path, SGD, "dataset.path=b.csv").dataset.path == str(tmp_path / "work/b.csv")


ALIASES = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 8)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    "text", [ALIASES, "a: &a [*a]", "a: " + "[" * 600, "#" * 300_000], ids=lambda text: text[:6]
)
def test_a_config_past_a_limit_is_refused(cli, text):
    assert "limit" in cli.refusal("train", cli.write("c.yaml", text))


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda p: p.stem)
def test_every_shipped_config_loads_and_survives_being_saved(path):
    config = load_config(path)
    assert load_config(config.plain()) == config


def test_the_schema_names_every_key(cli):
    schema = cli("schema").json
    assert set(schema["properties"]) == set(Config.model_fields)
    assert set(schema["required"]) == {"dataset", "model"}
