"""The page of `monitor`."""

from mlassess.record import Monitoring, PredictionShift
from mlassess.reports import monitoring_report as report
from mlassess.reports.html import drawing
from mlassess.reports.html.drawing import Chart, plot
from mlassess.reports.html.page import Overview, Sections, render


def monitoring_page(result: Monitoring) -> str:
    with drawing.style():
        sections: Sections = {
            "The answer": [Overview([report.summary(result)]), *report.verdict(result)],
            "Columns": [_distances(result), *report.columns(result)],
            "Predictions": [*report.predictions(result), _deciles(result["predictions"])],
            "The score to expect": report.expected(result),
        }
        return render(report.title(result), report.subtitle(result), sections)


def _distances(result: Monitoring) -> Chart:
    shown = report.shown_columns(result)
    figure, axes = plot("distance from training", "", max(2.4, 0.9 + 0.22 * len(shown)))
    colours = [drawing.RED if one["drifted"] else drawing.BLUE for one in shown]
    bars = axes.barh(range(len(shown)), [one["distance"] for one in shown], 0.65, color=colours)
    axes.bar_label(bars, ["drifted" * one["drifted"] for one in shown], padding=3)
    axes.set_xlim(0, 1)
    drawing.name_rows(axes, [one["column"] for one in shown])
    return Chart("drift", "How far each column has moved", "The most important is on top.", figure)


def _deciles(shift: PredictionShift) -> Chart:
    figure, axes = plot(shift["of"], "rows at or below it")
    shares = [tenths / 10 for tenths in range(1, 10)]
    axes.plot(shift["usual_deciles"], shares, label="usual", **drawing.SERIES[0])
    axes.plot(shift["deciles"], shares, label="new rows", **drawing.SERIES[1])
    drawing.as_shares(axes.yaxis)
    caption = "The lines coincide if the new predictions are spread as usual."
    return Chart("predictions", "The spread of the predictions", caption, figure)
