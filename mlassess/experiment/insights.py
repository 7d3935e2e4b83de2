"""What a run says unasked: where its model is weak, and what it relies on."""

from mlassess.assessment.statistics import statistic
from mlassess.assessment.weak_spots import weak_spots
from mlassess.experiment.results import Results
from mlassess.inspection.coefficients import coefficients
from mlassess.inspection.shuffling import Unseen
from mlassess.metrics import skill_metric
from mlassess.models.estimator import EstimatorModel
from mlassess.record import Assessment, Importance

# Work is counted in trees walked by one row, so that every machine makes the same choice.
_A_RUN = 40_000_000  # to start, read, assess and save
_FITTING, _BLENDING = 10, 30  # to learn from a row, against predicting it
_A_COLUMN = 100_000  # for each member of a blend: to encode it again, and its interval
_AN_INTERVAL = 50  # for each row of a column
_SHARE_OF_THE_RUN = 0.1
_FEWEST_SHUFFLED, _MOST_ROWS = 500, 2000


def add_insights(results: Results, assessment: Assessment) -> None:
    """Adds `coefficients`, `weak_spots` and `importance`, where they apply."""
    data, saved = results.resamples.data, results.predictor
    if data.image:
        return
    table = data.columns[saved.features]
    if saved.single:
        learnt = results.learnt
        sample = table.iloc[learnt[:: len(learnt) // _MOST_ROWS + 1]]
        if found := coefficients(saved.single, sample, data.text):
            assessment["coefficients"] = found
    if not results.n_folds:
        return
    validation = table.iloc[results.resamples.plan.split.validation]
    validation = validation.drop(columns=list(data.text), errors="ignore")
    primary = results.config.metrics[0]
    assessment["weak_spots"] = weak_spots(primary, results.parts["validation"], validation)
    if ranked := _cheap_importance(results):
        assessment["importance"] = ranked


def _cheap_importance(results: Results) -> list[Importance]:
    """Of the last fold's model with one shuffle, unless that is much work beside the run."""
    resamples, fit = results.resamples, results.fold_fits[-1]
    predictor, rows = fit.predictor, resamples.folds[-1].validation
    assert predictor and fit.validation
    if any(isinstance(one.model, EstimatorModel) for one in predictor.pipelines):
        return []  # nothing tells what its predictions cost
    unseen = Unseen(predictor, resamples.rows.columns.iloc[rows], fit.validation)
    fitted = sum(len(resamples.training_indices(task.fold)) for task in results.fits)
    run = _A_RUN + fitted * unseen.cost_of_a_row * (_FITTING if predictor.single else _BLENDING)
    for_a_column = _SHARE_OF_THE_RUN * run / (len(predictor.columns) + 1)
    for_its_rows = for_a_column - _A_COLUMN * len(predictor.pipelines)
    affordable = int(for_its_rows / (unseen.cost_of_a_row + _AN_INTERVAL))
    if affordable < min(len(rows), _FEWEST_SHUFFLED):
        return []
    unseen = unseen.sample(min(affordable, _MOST_ROWS))
    metric = skill_metric(results.config.metrics)
    if statistic(metric, unseen.predictions).value is None:
        return []
    ranked, _ = unseen.importance(metric, {name: [name] for name in predictor.features}, shuffles=1)
    return ranked
