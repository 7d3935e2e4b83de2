"""What `predict` costs for 400,000 and for 4 million rows, from PostgreSQL and a Parquet folder.

Run `python -m benchmarks.batches`. It starts a PostgreSQL of its own, as the tests do.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.servers import postgres_server

PROGRAM = Path(sys.executable).with_name("mlassess")
SIZES = (400_000, 4_000_000)
QUERY = """SELECT n AS id, sin(n) AS size, n % 90 AS age, chr(97 + n % 7) AS kind,
    date '2020-01-01' + n % 999 AS day, sin(n) + n % 7 AS amount FROM generate_series(1, {}) n"""
# In a process of its own, since a child's peak memory starts at its parent's.
WRITE_FOLDER = """
import sys, numpy as np, pandas as pd
n = np.arange(int(sys.argv[1]))
day = np.datetime64("2020-01-01") + n % 999
table = pd.DataFrame({"id": n, "size": np.sin(n), "age": n % 90, "day": day})
table.assign(kind=np.array(list("abcdefg"))[n % 7]).to_parquet(sys.argv[2], partition_cols=["kind"])
"""


def cost(*arguments):
    """Peak megabytes and CPU seconds of one command."""
    process = subprocess.Popen([PROGRAM, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {arguments}")
    unit = 1 if sys.platform == "darwin" else 1024
    return usage.ru_maxrss * unit / 1e6, usage.ru_utime + usage.ru_stime


def main():
    Path("train.sql").write_text(QUERY.format(2000))
    cost("init", "train.sql", "--target", "amount", "model=tree", "split=random", "repeats=1")
    cost("train", "train.yaml")
    print("| source | rows | peak MB | CPU seconds |\n| --- | --- | --- | --- |")
    for rows in SIZES:
        Path("new.sql").write_text(QUERY.format(rows))
        subprocess.run([sys.executable, "-c", WRITE_FOLDER, str(rows), f"new{rows}"], check=True)
        for name, source in (("PostgreSQL", "new.sql"), ("Parquet folder", f"new{rows}")):
            megabytes, seconds = cost("predict", "latest", source, "-o", "p.parquet")
            print(f"| {name} | {rows:,} | {megabytes:.0f} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, postgres_server() as address:
        os.environ |= {"MLASSESS_DATABASE": address, "MLASSESS_RUNS": "runs"}
        os.chdir(folder)
        main()
