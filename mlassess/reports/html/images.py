"""Pictures of a run's images: a few samples, and its most confident mistakes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mlassess.assessment.predictions import Predictions, worst_rows
from mlassess.reports.html.drawing import PALE, Chart, blank, short
from mlassess.store.diagnostics import ImageShape, read_images
from mlassess.store.run import SavedRun

_ACROSS, _SHOWN = 6, 18
_INCHES_A_LINE, _LINE = 1.12, 1.55  # a line's height, in inches and in pictures


def image_charts(run: SavedRun, predictions: Predictions, shape: ImageShape) -> Iterator[Chart]:
    pixels = read_images(run, shape)
    # The file counts lines of the validation rows, or else of the training rows.
    source = run.predictions("validation" if "validation" in run.metrics else "train")
    pixels.index = source["row"].to_numpy()[pixels.index]
    rows = predictions.about["row"].to_numpy()
    is_kept = np.isin(rows, pixels.index)

    def pictures(lines: list[int]) -> Figure:
        labels = [_labels(predictions, line) for line in lines]
        return _sheet(pixels.loc[rows[lines]], labels, shape)

    wrong = worst_rows(predictions)
    mistakes = wrong[is_kept[wrong]][:_SHOWN]
    # The worst mistakes were kept for being so, and would make the sample look worse than it is.
    others = np.setdiff1d(np.flatnonzero(is_kept), wrong[np.logical_and.accumulate(is_kept[wrong])])
    if len(others) < _SHOWN or is_kept.all():
        others = np.flatnonzero(is_kept)
    key = "Under each: true → predicted"
    if predictions.classes:
        output = "score" if predictions.are_scores else "probability"
        key = f"Under each: its class (true → predicted, if wrong) and the prediction's {output}"
    if sample := np.random.default_rng(0).permutation(others)[:_SHOWN].tolist():
        yield Chart("images", "A few images", f"Drawn at random. {key}.", pictures(sample))
    if len(mistakes):
        caption = f"The worst of {len(wrong):,}. {key}."
        if not is_kept[wrong[:_SHOWN]].all():
            caption += (
                f" These are the worst among the {is_kept.sum():,} images that the run keeps."
            )
        title = "The most confident mistakes" if predictions.classes else "The largest errors"
        yield Chart("mistakes", title, caption, pictures(mistakes.tolist()))


def _labels(predictions: Predictions, line: int) -> str:
    true, said = predictions.truth[line], predictions.predicted[line]
    if predictions.probabilities is None:
        return f"{true:g} → {said:.2g}"
    text = " → ".join(short(predictions.classes[code], 5) for code in dict.fromkeys([true, said]))
    return f"{text}\n{predictions.probabilities[line, said]:.2f}"


def _sheet(pixels: pd.DataFrame, labels: list[str], shape: ImageShape) -> Figure:
    """One axes for all the pictures, as an axes for each is slow to lay out."""
    lines = -(-len(labels) // _ACROSS)
    figure = blank(_INCHES_A_LINE * lines + 0.2)
    axes = figure.subplots()
    images = pixels.to_numpy(float).reshape(-1, shape["height"], shape["width"])
    for at, (image, label) in enumerate(zip(images, labels, strict=True)):
        top, left = at // _ACROSS * _LINE, at % _ACROSS
        box = (left + 0.06, left + 0.94, top + 0.88, top)
        axes.imshow(
            image, "gray_r", vmin=0, vmax=shape["full_scale"], extent=box, interpolation="none"
        )
        axes.fill_between(box[:2], *box[2:], facecolor="none", edgecolor=PALE, linewidth=0.8)
        axes.text(left + 0.5, top + 0.95, label, ha="center", va="top", fontsize=9)
    axes.set(xlim=(0, _ACROSS), ylim=(lines * _LINE, -0.05))
    axes.set_axis_off()
    return figure
