import io
import subprocess

import numpy as np
import pandas as pd
import pytest

import mlassess
from mlassess.commands import predict

HEADER = "size,day,shop,price\n"


@pytest.fixture(scope="module")
def shop(module_cli):
    """The command, beside a run whose table has no id."""
    size = np.arange(80) % 8
    days = pd.date_range("2024-01-01", periods=80).strftime("%d/%m/%Y")
    table = pd.DataFrame({"size": size, "day": days, "price": 10.0 * size})
    config = {"task": "regression", "dataset": {"target": "price"}, "split": "random"}
    runs = module_cli.folder / "runs"
    mlassess.train(config | {"model": "tree", "repeats": 1}, data=table, runs_dir=runs, jobs=1)
    return module_cli


def rows(text):
    return pd.read_csv(io.StringIO(text), dtype=str).fillna("").to_dict("list")


def test_from_stdin_to_stdout_with_kept_columns_and_row_numbers(shop):
    arguments = ("predict", "latest", "-", "-o", "-", "--keep", "SHOP,price")
    process = shop.start(*arguments, stdin=subprocess.PIPE)
    printed, notes = process.communicate(HEADER + "2,31/01/2024,007,21\n\n5,31/01/2024,=A1,\n")
    assert rows(printed) == {
        "price": ["20.0", "50.0"],
        "shop": ["007", "'=A1"],
        "input_price": ["21", ""],
        "row": ["1", "2"],
    }
    assert "2 predictions to stdout" in notes and not (shop.folder / "-").exists()


def test_kept_columns_keep_their_types_in_parquet(shop):
    new = pd.DataFrame({"size": [1, 2], "day": pd.to_datetime(["2024-01-31", None])})
    new.to_parquet(shop.folder / "new.parquet")
    shop("predict", "latest", "new.parquet", "-o", "kept.parquet", "--keep", "size,day")
    kept = pd.read_parquet(shop.folder / "kept.parquet")
    assert kept["size"].tolist() == [1, 2] and kept["day"][0] == new["day"][0]


@pytest.mark.parametrize("size", ["whole", "small_blocks"])
def test_rejects_get_each_unreadable_row_with_its_reason(shop, request, size, tmp_path):
    if size != "whole":
        request.getfixturevalue(size)
    lines = ["12%,31/01/2024,a,", "1,31/01/2024,b,", "big,soon,c,", "2,31/01/2024", "3,,e,"]
    lines += ["inf,31/01/2024,f,", "4,31/02/2024,g,", "5,30/01/2024,h,"]
    (tmp_path / "new.csv").write_text(HEADER + "\n".join(lines))
    to = predict.Destination(tmp_path / "p.csv", rejects=tmp_path / "bad.csv")
    run = mlassess.load_run("latest", runs_dir=shop.folder / "runs")
    result = predict.predict(run, tmp_path / "new.csv", to, predict.Options(), tmp_path, 1)
    assert (result["rows"], result["rejected"]) == (3, 5)
    assert rows(to.output.read_text()) == {"price": ["10.0", "30.0", "50.0"], "row": list("258")}
    bad = rows(to.rejects.read_text())
    assert bad["row"] == list("13467") and bad["shop"] == ["a", "c", "", "f", "g"]
    causes = ["'12%'", "'big' is not a number. Column 'day': 'soon'", ": 2,31/01", "inf", "31/02"]
    assert all(cause in reason for cause, reason in zip(causes, bad["reason"], strict=True))


def test_a_refusal_prints_no_row_and_writes_no_file(shop):
    shop.write("days/a.csv", HEADER + "1,31/01/2024,a,\n")
    shop.write("days/b.jsonl", '{"size": 2, "day": null, "shop": "b", "price": 1}\n{"size')
    printed = shop("predict", "latest", "days", "-o", "-", "--rejects", "r.csv").stdout
    assert rows(printed)["file"] == ["days/a.csv", "days/b.jsonl"]
    assert rows((shop.folder / "r.csv").read_text())["row"] == ["2"]
    shop.write("more/a.csv", HEADER + "1,31/01/2024,a,\n")
    shop.write("more/b.csv", "size,day\n1,31/01/2024\n")
    shop.write("words.csv", HEADER + "big,31/01/2024,a,\n")
    shop.write("marks.csv", "size;day\n1,234;01-02-2024\n2;\n")
    for words, *arguments in [
        ("disagrees", "more"),
        ("no row can be read", "words.csv"),
        ("nothing in the file tells", "marks.csv"),
        ("(--keep)", "more/a.csv", "--keep", "sop"),
        ("both want stdout", "more/a.csv", "--json"),
        ("Add --reasons", "more/a.csv", "--direction", "up"),
        ("is also the output", "more/a.csv", "-o", "x.csv"),
        ("an input", "more/*.csv", "-o", "more/b.csv", "--force"),
    ]:
        result = shop("predict", "latest", "-o", "-", "--rejects", "x.csv", *arguments, status=2)
        assert words in result.stderr and not result.stdout
        assert not (shop.folder / "x.csv").exists()
