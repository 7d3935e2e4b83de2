import numpy as np
import pandas as pd
import pytest

CONFIG = """
task: regression
dataset: {path: shops.csv, target: amount}
model: {type: scratch_forest, n_estimators: 3, max_depth: 1}
metrics: [mae]
"""


def test_a_run_with_sets_of_categories_is_saved_explained_and_predicts(cli):
    shops = np.tile(["north", "old", "park", "quay"], 50)
    amounts = np.tile([10.0, 20, 10, 20], 50)
    pd.DataFrame({"shop": shops, "amount": amounts}).to_csv(cli.folder / "shops.csv", index=False)
    (cli.folder / "shops.yaml").write_text(CONFIG)

    def error(splitter):
        run = cli.json("train", "shops.yaml", f"model.splitter={splitter}")
        return run["metrics"]["validation"]["mae"]["value"]

    assert error("best") > 2
    assert error("sets") == pytest.approx(0)
    tree = cli("explain", "latest", "--tree").text
    assert "shop is north or park" in tree or "shop is park or north" in tree
    cli("predict", "latest", "shops.csv", "-o", "out.csv")
    assert pd.read_csv(cli.folder / "out.csv")["amount"].to_numpy() == pytest.approx(amounts)
