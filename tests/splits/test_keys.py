import numpy as np
import pandas as pd
import pytest

from mlassess.splits.keys import content_hashes, row_keys
from tests.splits.tables import read
from tests.tables import customers


def test_the_hashes_never_change():
    # Saved runs and stable splits hold only while these do.
    table = pd.DataFrame({"n": [1.5, np.nan], "text": pd.Categorical(["é", "b"])})
    table["day"] = pd.to_datetime(["2024-01-31", None])
    assert content_hashes(table, [1.0, 2.0]).tolist() == [767221114707259962, 2742680972541770742]


def test_only_the_values_count():
    plain = pd.DataFrame({"a": [5.0, 0.0, np.nan], "b": pd.Categorical(["x", "y", "x"])})
    other = pd.DataFrame(
        {
            "empty": np.nan,
            "B": pd.Categorical(["X", "y", "X"], ["unused", "y", "X"]),
            "a": pd.Categorical(["5", "-0.0", None]),
        }
    )
    assert (content_hashes(plain, [1, 0, 1]) == content_hashes(other, ["1.0", "0", "1.0"])).all()


def test_different_rows_differ():
    texts = ["ab", "ba", "a", "aa", "b", "1000000000000000001", "1000000000000000002", None]
    table = pd.DataFrame([(a, b) for a in texts for b in texts], columns=["a", "b"])
    assert len(set(content_hashes(table))) == len(table)


@pytest.mark.parametrize("columns", [["id", "size"], ["shop", "day", "age"], ["kind"]])
def test_a_row_keeps_its_key_in_a_grown_and_shuffled_table(tmp_path, columns):
    table = customers(9000)[[*columns, "grade"]]
    grown = table.sample(frac=1, random_state=0)
    keys = {"id": "id"} if "id" in columns else {}
    before = row_keys(read(tmp_path, table[:300], "grade", **keys))
    after = row_keys(read(tmp_path, grown, "grade", drop=columns[2:], **keys))
    assert len(set(after)) == len(grown)
    found = grown.set_axis(after).loc[before]
    assert found.reset_index(drop=True).equals(table[:300])
