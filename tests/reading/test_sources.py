import gzip
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from mlassess.errors import UserError
from mlassess.locations import locate
from tests.manual import blocks, follow_page
from tests.servers import PASSWORD, free_port

TABLE = pd.DataFrame({"x": [0.5, 1.5, 2.5, 4.5], "kind": list("abab"), "y": [3, 1, 4, 1]})


def save(folder, parts):
    for name, content in parts.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content)
        else:
            content.to_parquet(path, index=False)
    return folder


PARTS = {
    "month=10/city=S%C3%A3o Paulo/0.parquet": TABLE[2:],
    "month=2/city=__HIVE_DEFAULT_PARTITION__/0.csv": "Y,kind,x\n3,a,0.5\n1,b,1.5\n",
    "month=2/city=__HIVE_DEFAULT_PARTITION__/1.csv": "",
    "_temporary/0.csv": "half,written\n",
    "_SUCCESS": "{}",
    "README.md": "Sales",
}


@pytest.mark.parametrize("pattern", ["", "*", "month=*/*/0.*", "**/*.[cp]*"])
def test_a_folder_or_glob_gives_its_files_in_order_with_their_partitions(files, pattern):
    data = files.load(save(files.folder / "sales [old]", PARTS) / pattern)
    assert data.target.tolist() == [3, 1, 4, 1]
    assert data.columns["x"].tolist() == [0.5, 1.5, 2.5, 4.5]
    assert data.columns["month"].tolist() == [2, 2, 10, 10]
    assert files.values(data.columns["city"]) == [None, None, "São Paulo", "São Paulo"]
    assert data.place(3) == "sales [old]/month=10/city=S%C3%A3o Paulo/0.parquet, row 2"


def test_one_partition_keeps_its_column_and_the_checksum_follows_the_content(files):
    folder = save(files.folder / "sales", PARTS)
    assert files.load(folder / "month=10").columns["month"].tolist() == [10, 10]
    before = files.load(folder).checksum
    folder = folder.rename(files.folder / "moved")
    assert files.load(folder).checksum == before
    (folder / "month=10").rename(folder / "month=11")
    assert files.load(folder).checksum != before


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("b.csv", "x,sort,y\n1,a,2\n", "lacks the columns 'kind' and adds the columns 'sort'"),
        ("day=1/b.parquet", TABLE, "adds the columns 'day'"),
        ("b.csv", "x;kind;y\n1.234;a;2\n", "another separator"),
        ("b.csv", "x,kind,y\n1,a\n", "t/b.csv, row 2 has 2 fields"),
        ("_delta_log/0.json", "{}", "Delta"),
    ],
)
def test_files_that_disagree_are_refused(files, name, content, words):
    parts = {"a.csv": TABLE.to_csv(index=False), name: content}
    assert words in files.refusal(save(files.folder / "t", parts))


def test_each_file_loses_its_own_totals_row(files):
    text = "x,y\n1,2\n3,5\nTotal,7\n"
    data = files.load(save(files.folder / "t", {"a.csv": text, "b.csv": text}), totals_row=True)
    assert data.target.tolist() == [2, 5, 2, 5]


def test_each_file_skips_its_footnote_before_it_loses_its_totals_row(files):
    text = "x,y\n1,2\n3,5\n4,7\nSource: till,\n"
    folder = save(files.folder / "t", {"a.csv": text, "b.csv": text})
    assert files.load(folder, totals_row=True, skip_rows=[5]).target.tolist() == [2, 5, 2, 5]


def test_rows_are_skipped_in_each_file_after_a_workbook(files):
    folder = save(files.folder / "t", {"b.csv": "x,y\n0,0\n3,5\n"})
    pd.DataFrame({"x": [0, 1], "y": [0, 2]}).to_excel(folder / "a.xlsx", index=False)
    assert files.load(folder, skip_rows=[2]).target.tolist() == [2, 5]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_json_lines_are_found_by_content_and_typed_over_all_lines(files, pack):
    text = (
        '\ufeff{"x": null, "y": 1, "day": "2024-01-31"}\r\n\n'
        '{"y": 2, "x": 2, "tags": ["a,b"]}\n'
        '{"y": 3, "x": 1.234, "zip": "02134"}'
    )
    data = files.load(pack(text.encode()))
    assert files.values(data.columns["x"]) == [None, 2, 1.234]
    assert files.values(data.columns["zip"]) == [None, None, "02134"]
    assert files.values(data.columns["tags"]) == [None, '["a,b"]', None]
    assert data.columns["day"][0] == pd.Timestamp("2024-01-31")


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ('[{"x": 1, "y": 2}]', 1),
        ('// note\n{"x": 1, "y": 2}', 1),
        ('{\n"x": 1\n}', 1),
        ('{"x": 1, "y": 2}\n{"x": 1, "y', 2),
    ],
)
def test_other_json_is_refused(files, text, row):
    assert f"row {row} is not one whole JSON object" in files.refusal(text)


@pytest.mark.parametrize("address", ["postgresql://me:secret@db/x", "s3://key:secret@bucket/x"])
def test_an_address_with_a_password_is_no_path_and_is_not_quoted(address):
    with pytest.raises(UserError, match="MLASSESS_DATABASE") as caught:
        locate(address)
    assert "secret" not in str(caught.value)


def test_s3_reads_as_a_local_folder_does(cli, s3, monkeypatch):
    import boto3

    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    folder = cli.folder / "local"
    table = pd.DataFrame({"x": np.arange(60) % 7, "y": np.arange(60) % 7 * 2.5})
    save(folder, {"part=a/0.parquet": table[:30], "part=b/0.csv": table[30:].to_csv(index=False)})
    client = boto3.client("s3")
    client.create_bucket(Bucket="shop")
    for path in folder.glob("*/*"):
        client.upload_file(path, "shop", f"sales/{path.relative_to(folder)}")

    cli("init", "s3://shop/sales/", "--target", "y", "model=tree", "repeats=1", env=s3)
    assert 'path: "s3://shop/sales"' in (cli.folder / "sales.yaml").read_text()
    remote = cli.json("train", "sales.yaml", env=s3)
    local = cli.json("train", "sales.yaml", "dataset.path=local")
    assert remote["data"] == local["data"] | {"source": "s3://shop/sales"}
    assert remote["metrics"] == local["metrics"]
    lines = cli("predict", "latest", "s3://shop/sales/*/*.csv", "-o", "-", env=s3).stdout.split()
    assert len(lines) == 31 and lines[1].endswith(",sales/part=b/0.csv,1")
    for missing in ("s3://shop/nothing.csv", "s3://no-bucket/x.csv"):
        assert missing in cli.refusal("predict", "latest", missing, "-o", "p.csv", env=s3)


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path, monkeypatch):
    """A function that runs a statement in a database, whose table `t` has 40 rows."""
    pytest.importorskip("sqlalchemy", reason="needs the extra `sql`")
    if request.param == "sqlite":
        address = f"sqlite:///{tmp_path}/shop.db"
        connection = sqlite3.connect(tmp_path / "shop.db", isolation_level=None)
    else:
        address = request.getfixturevalue("postgres")
        connection = sys.modules["psycopg"].connect(address, autocommit=True)
    monkeypatch.setenv("MLASSESS_DATABASE", address)
    rows = (f"({n}, {n / 4 if n > 9 else 'NULL'}, '{n % 3}', {n % 5})" for n in range(40))
    connection.execute("DROP TABLE IF EXISTS t")
    connection.execute("CREATE TABLE t (n integer, x numeric, store text, y integer)")
    connection.execute(f"INSERT INTO t VALUES {', '.join(rows)}")
    with closing(connection):
        yield connection.execute


def query(files, text):
    return files.write(text, "q.sql")


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("columns", ["*", "store, y"])
def test_the_order_of_a_query_changes_nothing(files, database, columns):
    select = f"-- 100% of :rows\nSELECT {columns} FROM t"
    orders = ["", "ORDER BY n DESC;", "ORDER BY y, store"]
    first, *others = (files.load(query(files, f"{select} {order}")) for order in orders)
    for other in others:
        pd.testing.assert_frame_equal(other.columns, first.columns)
        assert other.target.tolist() == first.target.tolist()
        assert other.checksum == first.checksum
    assert list(first.columns["store"].cat.categories) == ["0", "1", "2"]
    rows = first.columns.assign(y=first.target)
    assert (rows == rows.shift()).all(axis=1).sum() < 8  # 25 if copies lay together
    database("UPDATE t SET y = 1 WHERE n = 0")
    assert files.load(query(files, select)).checksum != first.checksum


@pytest.mark.parametrize(
    "text",
    [
        "DELETE FROM t",
        "DELETE FROM t RETURNING *",
        "SELECT * FROM t; COMMIT; DELETE FROM t",
        "WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone",
        "SELECT nothing_such FROM t",
        "",
    ],
)
def test_a_query_only_reads(files, database, text):
    assert "q.sql: the query failed" in files.refusal(query(files, text))
    assert database("SELECT count(*) FROM t").fetchone() == (40,)


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_postgres_types_and_its_read_only_transaction(files, database):
    text = """SELECT 2.5 AS y, 12.50::numeric(6, 2) AS price, true AS paid,
        date '2024-01-31' AS day, timestamptz '2024-01-31 12:00+02' AS seen,
        interval '90 min' AS wait, '{"a": 1}'::jsonb AS j,
        12345678901234567890123 AS account, current_setting('transaction_read_only') AS locked"""
    assert files.load(query(files, text)).columns.iloc[0].tolist() == [
        *(12.5, "True", pd.Timestamp("2024-01-31"), pd.Timestamp("2024-01-31 10:00")),
        *(5400, '{"a": 1}', "12345678901234567890123", "on"),
    ]


def test_a_failed_connection_gives_its_cause_and_no_part_of_the_address(
    files, postgres, monkeypatch
):
    port = postgres.rpartition(":")[2].partition("/")[0]
    for address, cause in [
        (postgres.replace(PASSWORD, "wrong-word"), "password authentication failed"),
        (postgres.replace(port, str(free_port())), "Connection refused"),
        (postgres.replace(port, "port"), "set MLASSESS_DATABASE"),
        (f"sqlite:///{files.folder}/analyst.db", "unable to open"),
        ("", "set MLASSESS_DATABASE"),
    ]:
        monkeypatch.setenv("MLASSESS_DATABASE", address)
        message = files.refusal(query(files, "SELECT 1 AS y"))
        assert cause in message
        assert not any(part in message for part in ("wrong-word", "analyst", "127.0", port))
    assert not (files.folder / "analyst.db").exists()


def test_without_the_extra_a_query_says_what_to_install(files, monkeypatch):
    monkeypatch.setitem(sys.modules, "sqlalchemy.exc", None)
    assert "pip install '.[sql]'" in files.refusal(query(files, "SELECT 1"))


def test_a_query_from_init_to_predict(cli, postgres):
    env = {"MLASSESS_DATABASE": postgres}
    # In this order the level wanders, which in a file would be taken for time.
    select = "SELECT n * 37 % 11 AS x, sin(n / 25.0) AS y FROM generate_series(1, 1500) n"
    cli.write("q.sql", select)
    cli("init", "q.sql", "--target", "y", "model=tree", "repeats=1", "split.stable=false", env=env)
    first = cli.json("train", "q.yaml", env=env)
    assert first["config"]["split"]["type"] == "random"
    cli.write("q.sql", f"{select} ORDER BY n DESC")
    assert cli.json("reproduce", "latest", env=env)["changes"] == []
    by_order = ("split.type=time", "split.file_order=true")
    assert "no fixed order" in cli.refusal("train", "q.yaml", *by_order, env=env)

    cli("predict", "latest", "q.sql", "-o", "p.csv", env=env)
    written = (cli.folder / "p.csv").read_text()
    assert written.startswith("y,x,input_y\n") and written.count("\n") == 1501
    for late, words in [
        ("1 / (n - 40000) = 0", "division by zero"),
        ("pg_terminate_backend(pg_backend_pid())", "connection was lost"),
    ]:
        fails = f"CASE WHEN n = 40000 THEN {late} ELSE true END"
        cli.write("q.sql", f"SELECT n AS x FROM generate_series(1, 50000) n WHERE {fails}")
        assert words in cli.refusal("predict", "latest", "q.sql", "-o", "p.csv", env=env)
    assert (cli.folder / "p.csv").read_text() == written
    for path in filter(lambda path: path.is_file(), cli.folder.rglob("*")):
        assert PASSWORD.encode() not in path.read_bytes() and b"127.0.0.1" not in path.read_bytes()


def test_the_manual_trains_on_a_query(cli):
    pytest.importorskip("sqlalchemy", reason="needs the extra `sql`")
    n = np.arange(120)
    table = {"id": n, "plan": np.where(n % 3, "basic", "gold"), "monthly_fee": n * 7 % 40}
    table = pd.DataFrame(table).assign(signed_up="2024-01-31", churned=n * 7 % 40 > 25)
    with closing(sqlite3.connect(cli.folder / "shop.db")) as connection:
        table.to_sql("customers", connection, index=False)
    cli.write("customers.sql", dict(blocks("docs/sources.md"))["sql"])
    cli.environment["MLASSESS_DATABASE"] = "sqlite:///shop.db"
    quick = {
        "init customers.sql --target churned": "repeats=1",
        "train customers.yaml": "model=tree",
    }
    follow_page(cli, "docs/sources.md", quick)
    predicted = pd.read_csv(cli.folder / "predictions.csv")
    assert (predicted[["id", "churned", "plan"]] == table[["id", "churned", "plan"]]).all(axis=None)
