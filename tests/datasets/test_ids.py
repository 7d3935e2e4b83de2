"""Which column `init` takes for the id, and columns that are derived from one."""

import numpy as np
import pandas as pd
import pytest

from mlassess.config.dataset import DatasetConfig
from mlassess.datasets.survey import survey_table

ROWS = 600
RANDOM = np.random.default_rng(0)
SCATTERED = RANDOM.choice(9_000_000, ROWS, replace=False) + 1_000_000
DENSE = RANDOM.permutation(ROWS) + 50_000
AMOUNTS = np.unique(RANDOM.lognormal(16, 0.5, 2 * ROWS).astype(int))[::2][:ROWS]
NOISE = RANDOM.normal(size=ROWS).round(3)


@pytest.mark.parametrize(
    ("name", "values", "target", "is_id"),
    [
        ("c2", SCATTERED, NOISE, True),
        ("c2", DENSE, NOISE > 0, True),
        ("c2", [f"INV-{number}" for number in DENSE], NOISE, True),
        ("invoiceNumber", SCATTERED, SCATTERED / 1e6 + NOISE, True),
        ("c2", SCATTERED, SCATTERED / 1e7 + NOISE, False),
        ("c2", DENSE, np.abs(DENSE - 50_300) / 100 + NOISE, False),
        ("t", np.arange(ROWS), NOISE, False),
        ("c2", AMOUNTS, NOISE, False),
        ("c2", np.arange(ROWS) * 5, NOISE, False),
        ("c2", [f"user{number}@example.com" for number in DENSE], NOISE, False),
        ("c2", pd.date_range("2020", periods=ROWS).strftime("%Y%m%d"), NOISE, False),
        ("invoiceNumber", SCATTERED[np.arange(ROWS) // 2], NOISE, False),
    ],
)
def test_an_id_is_found_in_any_position_and_a_measurement_is_none(
    files, name, values, target, is_id
):
    table = pd.DataFrame({"c1": np.arange(ROWS) % 7, name: values, "y": target})
    path = files.write(table.to_csv(index=False))
    found = survey_table(DatasetConfig(path=str(path), target="y"), None)
    assert found.id == (name if is_id else None)


@pytest.mark.parametrize("form", ["S{}-{}", "{}-{}"])
def test_a_part_of_the_id_is_read_alike_in_new_rows_and_no_id_is_saved(files, form):
    rows = (f"{form.format(row % 3, row + 100)},{row % 5},{row}\n" for row in range(30))
    table = "id,x,y\n" + "".join(rows)
    keys = {"id": "id", "derive": {"site": 'part(id, "-", 1)'}}
    data = files.load(table, group="site", **keys)
    sites = [form.format(row % 3, "")[:-1] for row in range(30)]
    assert (data.features, data.columns["site"].tolist()) == (["x", "site"], sites)
    assert files.predict(data, table)["site"].tolist() == sites
    assert files.load(table, layout=data.layout, **keys).columns["site"].tolist() == sites
    assert "-100" not in data.layout.model_dump_json()
