"""A run's ONNX file against `run.predict`: agreement, and CPU time on one thread.

    python -m benchmarks.exporting RUN TABLE.csv [--python PYTHON]

PYTHON runs the file, and needs only onnxruntime and NumPy. The batch is the table's first 10,000
rows. Each time is the best of three.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from pathlib import Path

import numpy as np


def cpu_seconds(work, number=1):
    return min(timeit.repeat(work, timer=time.process_time, number=number, repeat=3)) / number


def run_file(folder):
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "model.onnx", settings)
    feed = {
        name: np.array(values, object if isinstance(values[0], str) else float)[:, None]
        for name, values in json.loads((folder / "rows.json").read_text()).items()
    }
    names = [output.name for output in session.get_outputs()]
    outputs = dict(zip(names, session.run(None, feed), strict=True))
    rows = [{name: values[[row]] for name, values in feed.items()} for row in range(200)]
    result = {
        "outputs": outputs.get("probabilities", outputs["prediction"]).tolist(),
        "one": cpu_seconds(lambda: [session.run(None, row) for row in rows]) / len(rows),
        "batch": cpu_seconds(lambda: session.run(None, feed)),
    }
    print(json.dumps(result))


def main():
    import pandas as pd

    import mlassess
    from mlassess.store.files import PREDICTOR
    from mlassess.threads import one_blas_thread
    from mlassess.workflow.saving import load_predictor

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("table")
    parser.add_argument("--python", default=sys.executable)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    one_blas_thread()
    run = mlassess.load_run(arguments.run)
    table = pd.read_csv(arguments.table, nrows=10_000, keep_default_na=False, na_values=[""])
    layout = load_predictor(run, PREDICTOR)[1]
    columns = {}
    for name in layout.required:
        kind, cells = layout.kinds[name].kind, table[name]
        if kind == "date":
            cells = (pd.to_datetime(cells) - pd.Timestamp("1970")) / pd.Timedelta(seconds=1)
        is_text = kind not in ("number", "date")
        cells = cells.astype(str).fillna("") if is_text else pd.to_numeric(cells, errors="coerce")
        columns[name] = cells.tolist()

    with tempfile.TemporaryDirectory() as folder:
        level = run.export(Path(folder, "model.onnx"), jobs=1)["interval"]
        Path(folder, "rows.json").write_text(json.dumps(columns))
        command = [arguments.python, "-I", __file__, "--file", folder]
        found = json.loads(subprocess.check_output(command))
    predicted = run.predict(table, jobs=1)
    if "classes" in run:
        error = np.abs(predicted.filter(like="probability_").to_numpy() - found["outputs"])
    else:
        error = np.abs(found["outputs"] / predicted[run["data"]["target"]].to_numpy() - 1)
    batch = cpu_seconds(lambda: run.predict(table, interval=level, jobs=1))
    print(
        f"{run.name}: largest difference {np.nanmax(error):.0e}; one row {found['one'] * 1e3:.2f} "
        f"ms; {len(table):,} rows {found['batch'] * 1e3:.0f} ms, against {batch * 1e3:.0f} ms"
    )


if __name__ == "__main__":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    run_file(Path(sys.argv[2])) if sys.argv[1:2] == ["--file"] else main()
