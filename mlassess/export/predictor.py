"""A whole predictor as an ONNX model: its pipelines, their blend, and the steps after that."""

from typing import Any

import numpy as np
from onnx import ModelProto, helper
from scipy.linalg import block_diag

from mlassess import __version__
from mlassess.assessment.calibration import Calibration
from mlassess.assessment.conformal import Intervals
from mlassess.assessment.profiles import ProfileModel
from mlassess.datasets.layout import Layout
from mlassess.export.calendar import SECOND
from mlassess.export.features import encode, ramps
from mlassess.export.graph import ML, Graph, Inexpressible, Tensor, look_up, stack, take
from mlassess.export.inputs import GraphTable
from mlassess.export.models import MODELS, softmax
from mlassess.features.target import from_logs
from mlassess.workflow.group_effects import GroupEffects
from mlassess.workflow.predictor import LEAST_PROBABILITY, Pipeline, Predictor

_OPERATOR_SETS = [helper.make_opsetid("", 21), helper.make_opsetid(ML, 4)]


def to_onnx(
    predictor: Predictor, layout: Layout, classes: list[str], level: float | None
) -> ModelProto:
    """With intervals at `level`, if there is one."""
    for pipeline in predictor.pipelines:
        if type(pipeline.model) not in MODELS:
            raise Inexpressible(f"a model of type {pipeline.model_type}")
    encoders = (one for pipeline in predictor.pipelines for one in pipeline.features.encoders)
    table = GraphTable(Graph(), layout, encoders)
    outputs = _outputs(predictor, table)
    results = {"prediction": outputs}
    if classes:
        results["prediction"] = take(np.array(classes, object), _decide(outputs, predictor))
        if not predictor.are_scores:
            results["probabilities"] = outputs
    if level and predictor.intervals:
        ends = _bounds(predictor.intervals, level, outputs, table)
        results["prediction_low"], results["prediction_high"] = ends

    declared = []
    for name, result in results.items():
        name += "_" * (name in table.inputs)
        last = result.then("Transpose") if len(result) > 1 else result.then("Squeeze", [0])
        table.graph.nodes.append(helper.make_node("Identity", [last.name], [name]))
        shape: list[Any] = ["rows", len(result)] if len(result) > 1 else ["rows"]
        declared.append(helper.make_tensor_value_info(name, result.dtype, shape))
    return helper.make_model_gen_version(
        table.graph.to_proto(table.declared(), declared),
        opset_imports=_OPERATOR_SETS,
        producer_name="mlassess",
        producer_version=__version__,
    )


def _outputs(predictor: Predictor, table: GraphTable) -> Tensor:
    matrices = encode([pipeline.features for pipeline in predictor.pipelines], table)
    each = [_pipeline(*pair, table) for pair in zip(predictor.pipelines, matrices, strict=True)]
    outputs = each[0] if each else table.zeros
    if each and not predictor.single:
        outputs = _blended(predictor, stack(each))
    if scaling := predictor.scaling:
        if scaling.local:
            outputs = outputs + [list(scaling.local.values())] @ table[scaling.local]
        level = table[[scaling.level]] if scaling.level else 0
        outputs = outputs * table[[scaling.scale]] + level
    floor = 0 if predictor.never_negative else -np.inf
    outputs = np.maximum(outputs, floor)
    if predictor.calibration:
        outputs = _calibrated(predictor.calibration, outputs)
    if predictor.exposure:
        outputs = outputs * table[[predictor.exposure]]
    if predictor.group_effects:
        outputs = _with_groups(predictor.group_effects, outputs, table, predictor.in_logs)
        outputs = np.maximum(outputs, floor)
    return outputs


def _blended(predictor: Predictor, each: Tensor) -> Tensor:
    weights = np.kron(predictor.weights, np.eye(len(each) // len(predictor.weights)))
    if predictor.geometric:
        return softmax(weights @ np.log(each + LEAST_PROBABILITY))
    return from_logs(weights @ np.log1p(each)) if predictor.in_logs else weights @ each


def _pipeline(pipeline: Pipeline, parts: list[Any], table: GraphTable) -> Tensor:
    model, target = pipeline.model, pipeline.target
    outputs = MODELS[type(model)](model, parts)
    if not target.n_classes:
        return target.decode(outputs)
    lines = dict(zip(target.seen, outputs, strict=True))
    return stack(lines.get(code, table.zeros) for code in range(target.n_classes))


def _calibrated(calibration: Calibration, outputs: Tensor) -> Tensor:
    if calibration.floor is None:
        signed = 2 * outputs - 1
        logits = signed / np.maximum(1 - np.abs(signed), 1e-6)
    else:
        logits = np.log(outputs + calibration.floor)
    return softmax(logits * calibration.slope + calibration.biases)


def _decide(outputs: Tensor, predictor: Predictor) -> Tensor:
    if predictor.threshold is not None:
        return outputs[1:] >= predictor.threshold
    return outputs.graph.tensor(outputs.graph.node("ArgMax", outputs.name), 1)


def _with_groups(effects: GroupEffects, outputs: Tensor, table: GraphTable, in_logs: bool) -> Any:
    """Each further column narrows down a row's group. The number 0 stands for none."""
    group, numbers = table.zeros, np.zeros(len(effects.groups), int)
    for name, cells in zip(effects.columns, zip(*effects.groups, strict=True), strict=True):
        codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells), 1)}
        if table.kinds[name] == "text":
            code = table.recode([name], [codes])
        else:
            values = np.where(np.isnan(table[[name]]), np.inf, table[[name]])
            code = look_up(values, [{np.inf if c is None else c: codes[c] for c in codes}])
        width = len(codes) + 1
        pairs, numbers = np.unique(numbers * width + [codes[c] for c in cells], return_inverse=True)
        group = look_up(group * width + code, [{pair: at for at, pair in enumerate(pairs, 1)}])
        numbers += 1
    by_number = np.zeros((len(numbers) + 1, len(outputs)))
    by_number[numbers] = effects.offsets
    offsets = take(by_number.ravel(), group * len(outputs) + np.arange(len(outputs)))
    if len(outputs) > 1:
        chances = np.maximum(outputs + offsets, 0.05 * outputs)
        return chances / chances.sum()
    if effects.relative:
        return outputs * (offsets + 1)
    return from_logs(np.log1p(outputs) + offsets) if in_logs else outputs + offsets


def _bounds(intervals: Intervals, level: float, predicted: Tensor, table: GraphTable) -> Any:
    radius = np.exp(_profile(intervals.log_size, predicted, table)) * intervals.radius(level)
    low, high = predicted - radius, predicted + radius
    if intervals.log_target:
        low = predicted + (predicted + 1) * np.expm1(-radius)
        high = predicted + (predicted + 1) * from_logs(radius)
    if intervals.never_negative:
        low, high = np.minimum(np.maximum(low, 0), predicted), np.maximum(high, 0)
    return low, high


def _profile(model: ProfileModel, predicted: Tensor, table: GraphTable) -> Tensor:
    total = table.zeros + model.intercept
    effects: list[Any] = model.effects
    if coded := [one for one in effects if table.kinds.get(one.column) == "text"]:
        tables = [dict(zip([*one.encoder.levels, None], one.slopes, strict=False)) for one in coded]
        total = total + table.recode([one.column for one in coded], tables).sum()
    if ranked := [one for one in effects if one not in coded]:
        values = stack(predicted if one.column is None else table[[one.column]] for one in ranked)
        values = values / [SECOND if table.kinds.get(one.column) == "date" else 1 for one in ranked]
        missing = np.isnan(values)
        steps = ramps(np.where(missing, 0, values), [one.encoder.knots for one in ranked])
        rises = block_diag(*(np.diff(one.encoder.scores) for one in ranked))
        ranks = np.where(missing, 0, rises @ steps + [one.encoder.scores[0] for one in ranked])
        slopes = np.array([[*one.slopes, 0.0][:3] for one in ranked]).T.reshape(1, -1)
        total = total + slopes @ stack([ranks, np.abs(ranks), missing * 1])
    return total
