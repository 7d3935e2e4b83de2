"""`monitor`: whether new rows are like those that a model was judged on, before labels arrive."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from mlassess.advice import finding
from mlassess.array_types import Codes
from mlassess.assessment.expected import expected_scores
from mlassess.commands.predict import Options, SavedModel
from mlassess.config.dataset import Reading
from mlassess.config.schema import Gate
from mlassess.datasets.new_rows import read_new_rows
from mlassess.errors import UserError, listing, quote, suggest
from mlassess.experiment.gates import describe_bounds, meets_bounds
from mlassess.experiment.monitoring import Reference
from mlassess.experiment.saved import saved_config
from mlassess.features.arrays import Arrays
from mlassess.features.surprises import Surprises
from mlassess.findings.drift import ADVICE_FOR_NEW_ROWS, sample_size
from mlassess.locations import locate
from mlassess.record import ColumnShift, Estimate, Finding, GateResult, Monitoring, PredictionShift
from mlassess.splits.units import group_codes
from mlassess.store.run import SavedRun

_MATTERS_FROM = 0.02  # the importance of the drifted columns together
_FEW_ROWS = 100


class Monitor:
    def __init__(self, run: SavedRun, jobs: int) -> None:
        if "backtest" in run.record:
            raise UserError(f"run {run.id} is a forecast. Score later rows with `evaluate`.")
        self.model, self.config, self.jobs = SavedModel(run), saved_config(run), jobs
        self.usual = Reference(run, self.model.predictor, jobs)

    def check(
        self, source: Path | pd.DataFrame, reading: Reading, ignore: Collection[str] = ()
    ) -> Monitoring:
        """`ignore` names columns that may drift."""
        run, predictor, usual = self.model.run, self.model.predictor, self.usual
        kinds = self.model.layout.kinds
        if unknown := sorted(set(ignore) - kinds.keys()):
            remedy = suggest(unknown[0], kinds)
            raise UserError(f"--ignore: the model reads no column {quote(unknown[0])}. {remedy}")
        surprises = Surprises()
        new, groups, warnings = self._sample(source, reading, surprises)
        outputs = predictor.outputs(new, self.jobs)

        clustering = usual.clustering(surprises.rows, len(new), groups)
        seen = {name: kind.levels for name, kind in kinds.items() if kind.kind == "category"}
        columns = usual.column_shifts(new, clustering, seen)
        predictions = usual.prediction_shift(outputs, clustering)
        silence = {*self.config.silence, *(f"drift:{name}" for name in ignore)}
        watched = [one for one in columns if f"drift:{one['column']}" not in silence]
        findings = [one for one in _findings(watched, predictions) if one["code"] not in silence]

        validated, expected = {}, {}
        if self.model.classes and usual.part != "train":
            validated, predicted = run.metrics[usual.part], predictor.decide(outputs, new)
            expected = expected_scores(usual.scored, validated, outputs, predicted)
        gates = list(self._drift_gates(findings))
        warnings += self.model.warnings(Options(), surprises)
        for gate in (gate for gate in self.config.gates if not gate.finding):
            if gate.metric in expected and not gate.not_worse_than:
                gates.append(_on_expected(gate, expected[gate.metric]))
            else:
                warnings.append(
                    f"The gate on {gate.metric or gate.gap} is left to mlassess evaluate."
                )
        if len(new) < _FEW_ROWS:
            warnings.append(f"In fewer than {_FEW_ROWS} rows, only a gross change can show.")
        if expected and "weight" in usual.about:
            warnings.append("The expected scores count rows, where the validated ones weigh them.")
        return {
            "run": run.id,
            "name": run.name,
            "source": Path(locate(source)).name if isinstance(source, Path) else "DataFrame",
            "rows": surprises.rows,
            "sampled": len(new),
            "columns": columns,
            "predictions": predictions,
            "expected": expected,
            "validated": validated,
            "findings": findings,
            "gates": gates,
            "passed": all(gate["passed"] for gate in gates),
            "warnings": warnings,
        }

    def _sample(
        self, source: Path | pd.DataFrame, reading: Reading, surprises: Surprises
    ) -> tuple[pd.DataFrame, Codes | None, list[str]]:
        """A bounded uniform sample, its groups, and warnings. `surprises` counts all rows."""
        predictor, split = self.model.predictor, self.config.split
        # The group is no feature, but it can be read as an id is.
        layout = self.model.layout.model_copy(update={"id": split.group})
        size, random = sample_size(len(predictor.columns)), np.random.default_rng(0)
        rows, lots = None, np.empty(0)
        for batch in read_new_rows(source, layout, reading):
            predictor.training_values.count(Arrays(batch.features, batch.n_rows), surprises)
            table = batch.columns if batch.ids is None else batch.columns.set_axis(batch.ids)
            lots = np.append(lots, random.random(batch.n_rows))
            drawn = np.sort(np.argsort(lots)[:size])
            rows, lots = pd.concat([rows, table]).take(drawn), lots[drawn]
        assert rows is not None
        groups = None if batch.ids is None else pd.factorize(rows.index, use_na_sentinel=False)[0]
        if isinstance(split.together, list) and set(split.together) <= set(rows):
            groups = group_codes(rows[split.together])
        # Batches with different levels are joined as plain text.
        levels = dict.fromkeys(batch.columns.select_dtypes("category"), "category")
        return rows.astype(levels).reset_index(drop=True), groups, batch.warnings

    def _drift_gates(self, findings: list[Finding]) -> Iterator[GateResult]:
        """These need no config. A gate on `drift` there is stricter: any column fails it."""
        is_strict = any(gate.finding == "drift" for gate in self.config.gates)
        rules = {
            "drift": "no column may drift" if is_strict else "columns that matter must not drift",
            "prediction-drift": "the predictions must not drift",
        }
        raised = {found["code"]: found for found in findings}
        for code in (code for code in rules if code not in self.config.silence):
            found = raised.get(code)
            passed, message = found is None, found["message"] if found else "no drift found"
            if found and code == "drift" and not is_strict:
                passed = sum(found["evidence"]["importance"].values()) < _MATTERS_FROM
                caveat = ", but of little importance" if passed else ""
                message = f"{listing(found['columns'])} drifted{caveat}"
            yield {"finding": code, "passed": passed, "rule": rules[code], "message": message}


def _findings(columns: list[ColumnShift], predictions: PredictionShift) -> Iterator[Finding]:
    if drifted := {one["column"]: one for one in columns if one["drifted"]}:
        yield finding(
            "drift",
            f"New rows differ from training in {listing(drifted)}, the most important first.",
            list(drifted),
            advice=ADVICE_FOR_NEW_ROWS,
            distance={name: one["distance"] for name, one in drifted.items()},
            importance={name: one["importance"] for name, one in drifted.items()},
        )
    if change := predictions.get("change"):
        message = f"The predictions have moved; {change}."
        yield finding("prediction-drift", message, distance=predictions["distance"])


def _on_expected(gate: Gate, expected: Estimate) -> GateResult:
    """It fails only if the whole interval misses the bounds, so that chance does not fail it."""
    assert gate.metric and expected["value"] is not None
    low, high = (
        expected["value"] if end is None else end
        for end in (expected.get("low"), expected.get("high"))
    )
    return {
        "metric": gate.metric,
        "passed": meets_bounds(gate, low, high),
        "rule": f"expected {describe_bounds(gate)}",
        "message": f"{expected['value']:.4g} ({low:.4g} to {high:.4g})",
    }
