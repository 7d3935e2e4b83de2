import numpy as np
import pytest

from mlassess.datasets.target import missing_codes

AMOUNTS = np.linspace(0.5, 60, 100)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*range(200), -999], ["-999"]),
        ([*range(0, 500_000, 1000), -999, -999], ["-999"]),
        ([*range(-20, 40), -200, -200], ["-200"]),
        ([*range(-20, 40), -99.9], ["-99.9"]),
        ([*range(90), 9999, 9999], ["9999"]),
        ([*range(900), 999, 999], []),
        ([*range(50), 999], ["999"]),
        ([*range(200), 999], []),
        ([*range(-900, 900), -999, -999], []),
        ([*range(-90, 200), -100, -100], []),
        ([0, 0, 99, 99, 49], []),
        ([0, 1] * 20 + [-999] * 3, ["-999"]),
        ([*AMOUNTS, -999, -999, -888], ["-999", "-888"]),
        ([*AMOUNTS, -99, -99, 998, 999], ["-99", "999", "998"]),
        ([*AMOUNTS, -1, -1, -1], ["-1"]),
        ([*range(-1, 40)] * 3, []),
        ([-1, 0, 1] * 20 + [-1] * 60, []),
        ([0, 5, 99] * 20, []),
        ([*range(900, 1000)] * 2, []),
    ],
)
def test_codes_for_gaps(values, codes):
    assert missing_codes(np.array(values, float)) == codes


def test_yes_and_no_in_several_words_are_not_four_classes(files):
    path = files.write("x,y\n" + "1,Y\n2,Yes\n3,N\n4,No\n" * 3)
    assert "yes and no in several ways" in files.refusal(path, task="classification")
    assert len(files.load(path, task="classification", categorical=["y"]).classes) == 4


def test_a_missing_code_in_the_target_is_asked_about(files):
    table = "x,y\n1,5\n2,-999\n-999,6\n4,7\n"
    assert "row 3, column 'y': '-999' lies far from the other targets" in files.refusal(table)
    data = files.load(table, na_values={"y": ["-999"]})
    assert (data.target.tolist(), data.columns["x"].tolist()) == ([5, 6, 7], [1, -999, 4])
    assert files.load(table, numeric=["y"]).target.tolist() == [5, -999, 6, 7]
