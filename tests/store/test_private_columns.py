"""A run holds no column that its model does not use, and a page no id that names a person."""

import pandas as pd
import pytest

from mlassess.experiment.personal_ids import looks_personal
from tests.pages import page_of
from tests.tables import customers, predictions_of, write_experiment


def people(seed=0):
    table = customers(seed=seed)
    table["id"] = f"p{seed}." + table["id"] + "@example.org"
    table["tax"] = [f"T-{row}-77" for row in range(len(table))]
    table.loc[:4, "amount"] = None  # so that a row's place in the file is not its place in the run
    return table


@pytest.fixture(scope="module")
def trained(module_cli):
    dataset = {"drop": ["bought", "grade", "day", "tax"]}
    config = write_experiment(module_cli, "amount", people(), "tree", dataset=dataset, repeats=1)
    return module_cli.json("train", config, "metrics=[mae]")


def assert_sliced_by_grade(cli, run, table, *arguments):
    rows = predictions_of(cli, run)
    errors = (rows["truth"] - rows["prediction"]).abs()
    expected = errors.groupby(table.set_index("id")["grade"][rows["id"]].to_numpy()).mean()
    slices = cli.json("report", run["id"], "--by", "Grade", *arguments)["by"]["slices"]
    found = {one["slice"]: one["metrics"]["mae"]["value"] for one in slices}
    assert found == pytest.approx(expected.to_dict())


def test_a_dropped_column_is_not_saved_and_is_read_from_the_table(module_cli, trained):
    kept = predictions_of(module_cli, trained, "rows.parquet")
    assert list(kept) == ["shop", "kind", "size", "age"]
    assert_sliced_by_grade(module_cli, trained, people())
    assert len(module_cli.json("report", trained["id"], "--by", "day")["by"]["slices"]) == 3
    assert "Did you mean 'grade'" in module_cli.refusal("report", trained["id"], "--by", "grde")


def test_a_table_that_moved_is_named_and_one_that_changed_is_refused(module_cli, trained):
    table = module_cli.folder / "table.csv"
    moved = table.rename(module_cli.folder / "moved.csv")
    module_cli("report", trained["id"], "--by", "kind")
    assert "--data" in module_cli.refusal("report", trained["id"], "--by", "grade")
    assert_sliced_by_grade(module_cli, trained, people(), "--data", moved)
    people()[::-1].to_csv(table, index=False)
    assert "has changed" in module_cli.refusal("report", trained["id"], "--by", "grade")
    moved.replace(table)


def test_an_evaluation_saves_no_more(module_cli, trained):
    people(1).to_csv(module_cli.folder / "later.csv", index=False)
    run = module_cli.json("evaluate", trained["id"], "later.csv")
    assert run["run"] == trained["id"]
    assert set(predictions_of(module_cli, run, "rows.parquet")) == {"shop", "kind", "size", "age"}
    assert_sliced_by_grade(module_cli, run, people(1))


def test_a_personal_id_is_reported(trained):
    assert any("'id' looks personal" in warning for warning in trained["warnings"])


def test_a_personal_id_is_kept_off_the_page(module_cli, trained):
    text = page_of(module_cli, "report", trained["id"]).text
    assert "The worst rows row actual" in text and "@example.org" not in text


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        ("key", "a.b@example.org", True),
        ("key", "+44 20 7946 0018", True),
        ("key", "(202) 555-0142", True),
        ("key", "000-12-3456", True),
        ("taxNumber", "123456789", True),
        ("Customer Name", "A B", True),
        ("PHONE_NO", "2025550142", True),
        ("customerID", "7590-VHVEG", False),
        ("SalesID", "1139246", False),
        ("file_name", "a.png", False),
        ("automobile", "2024-01-31", False),
        ("id", "123e4567-e89b-12d3-a456-426614174000", False),
    ],
)
def test_which_ids_look_personal(column, value, expected):
    assert looks_personal(column, pd.Series([value] * 30)) == expected


def test_a_scored_file_keeps_no_other_column(cli):
    table = people().dropna(subset="amount")
    table.to_csv(cli.folder / "p.csv", index=False)
    columns = ["--truth", "amount", "--prediction", "size", "--id", "id", "--metrics", "mae"]
    run = cli.json("score", "p.csv", *columns)
    assert [name for name in run["files"] if name.endswith(".parquet")] == ["predictions.parquet"]
    assert_sliced_by_grade(cli, run, table)
