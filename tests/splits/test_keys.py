import numpy as np
import pandas as pd
import pytest

from mlassess.splits.keys import content_hashes, id_keys, row_keys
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


@pytest.mark.parametrize(
    "spellings",
    [
        ["7", "7.0", "7.000"],
        ["2024-01-31", "2024-01-31 00:00:00", "2024-01-31T00:00:00.000", "1/31/2024", "31.01.2024"],
        ["2024-01-31 09:30:00", "2024-01-31T09:30", "2024-01-31 09:30:00.000000"],
        ["2024-01-31 09:30:00.5+00:00", "2024-01-31T09:30:00.500Z"],
    ],
)
def test_an_id_or_a_code_is_what_it_means(spellings):
    columns = [pd.Series([one], dtype="string[pyarrow]") for one in spellings]
    assert {id_keys(ids)[0] for ids in columns} == {id_keys(columns[0], as_written=True)[0]}
    assert len({content_hashes(ids.to_frame())[0] for ids in columns}) == 1


def test_short_numbers_keep_their_hash_and_long_ones_ignore_their_last_digits():
    random = np.random.default_rng(0)
    long = pd.DataFrame({"x": random.normal(size=3000) * 10.0 ** random.integers(-9, 7, 3000)})
    short, tied, saved = (long.map(lambda x, n=n: float(f"{x:.{n}g}")) for n in (10, 11, 15))
    assert (content_hashes(short) == content_hashes(short, as_written=True)).all()
    for table in (short, tied, long):
        assert (content_hashes(table) == content_hashes(np.nextafter(table, 0))).all()
    assert (content_hashes(saved) == content_hashes(long)).all()
    assert len(set(content_hashes(long))) == len(long)
