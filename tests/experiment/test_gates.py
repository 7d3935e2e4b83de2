import pandas as pd
import pytest

from tests.experiment.runs import train_here
from tests.tables import customers, write_experiment

GATES = "gates=[{metric: rmse, not_worse_than: champion, margin: 1}]"


def test_a_run_that_failed_its_gates_is_never_meant_by_its_name(cli):
    config = write_experiment(cli, model="tree", name="champion", split="random")
    good = train_here(cli, config)
    for _ in range(2):
        bad = cli.json("train", config, "model.max_depth=1", GATES, status=1)
    assert cli.json("compare", "champion", "latest", status=1)["base"]["id"] == good["id"]
    used = cli.json("predict", "champion", "table.csv", "-o", "out.csv")
    assert used["id"] == good["id"] and bad["id"] in used["warnings"][0]

    cli("train", config, "name=never", "gates=[{metric: rmse, max: 0}]", status=1)
    assert "failed its gates" in cli.refusal("predict", "never", "table.csv", "-o", "out.csv")


def test_the_passing_margin_is_the_least_that_passes(cli):
    config = write_experiment(cli, model="tree", split="random")
    base, new = (train_here(cli, config, f"model.max_depth={n}")["id"] for n in (4, 2))
    least = cli.json("compare", base, new, status=None)["passing_margin"]
    printed = cli("compare", base, new, status=None).text.split("passes from ")[1].split()[0]
    for margin, status in [(least, 0), (printed, 0), (least * 0.999, 1)]:
        cli("compare", base, new, "--margin", margin, "--require", "not-worse", status=status)


@pytest.mark.parametrize("split", [{"type": "random", "stable": True}, {"column": "day"}])
def test_a_gate_survives_a_table_that_grows(cli, split):
    table = customers(1100).sort_values("day")
    train_here(
        cli,
        write_experiment(cli, table=table[:1000], model="sgd", split=split),
        "name=champion",
    )
    grown = pd.concat([table[1000:], table[:1000]])
    run = train_here(cli, write_experiment(cli, table=grown, model="sgd", split=split), GATES)
    assert "The runs share" in run["gates"][0]["message"]


def test_list_warns_exactly_where_compare_finds_other_rows(cli):
    table, split = customers(), {"type": "time", "column": "day", "validation": "2024-03-01"}
    for rows in (table, table[::-1]):
        train_here(cli, write_experiment(cli, table=rows, model="tree", split=split))
    assert "same rows" not in cli("list", "--sort", "rmse").text
    train_here(cli, "config.yaml", "split.validation=2024-03-10")
    assert "not all scored on the same rows" in cli("list", "--sort", "rmse").text
