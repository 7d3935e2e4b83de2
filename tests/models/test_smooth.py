"""The linear model and the Gaussian process."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import LogisticRegression, Ridge

from mlassess.models import archive
from mlassess.models.base import Training
from mlassess.models.gaussian_process import GaussianProcess, solve_exactly, solve_on_centres
from mlassess.models.kernel import Kernel, inverse_factor, likelihood_gradient
from mlassess.models.linear import Linear
from mlassess.progress import SILENT
from tests.fits import fit, predict, rmse, rows_of

SMOOTH = ["linear", "gaussian_process", {"type": "gaussian_process", "n_centers": 40}]


def sample(rows=120):
    random = np.random.RandomState(0)
    X = random.normal(size=(rows, 3))
    return X, np.sin(X[:, :1]) + random.normal(0, 0.1, (rows, 1)), random.uniform(0.5, 2, rows)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_linear_model_is_scikit_learns(n_classes):
    X, y, weights = sample()
    y = np.digitize(y[:, 0], [0, 0.5][: n_classes - 1]) if n_classes else y[:, 0] + 100
    training = Training(X.astype(np.float32) + 1, y, n_classes, [], 0, 1, SILENT, weights)
    files = Linear(type="linear", alpha=8).fit(training).to_files()
    ours = Linear.load(files).predict(X + 1, 1)
    if n_classes:
        theirs = LogisticRegression(C=0.5).fit(X, y, weights).predict_proba(X)
    else:
        theirs = Ridge(8).fit(X, y, weights).predict(X)[:, None]
    np.testing.assert_allclose(ours, theirs, atol=0.01)


def test_the_inverse_factor_is_numpys():
    X = np.random.RandomState(0).normal(size=(333, 400))
    expected = np.linalg.inv(np.linalg.cholesky(X @ X.T))
    np.testing.assert_allclose(inverse_factor(X @ X.T), expected, atol=1e-10)


@pytest.mark.parametrize(("smoothness", "order", "stretch"), [(0, 0.5, 1), (1, 1.5, 3**0.5)])
def test_the_exact_solution_is_scikit_learns(smoothness, order, stretch):
    X, y, weights = sample()
    kernel = Kernel(np.array([1, 0.5, 0.2]), smoothness)
    duals, left_out = solve_exactly(kernel, 0.1, X, y, weights, np.array([0]))

    def theirs(rows, new):
        matern = kernels.Matern(stretch / kernel.scales, nu=order)
        model = GaussianProcessRegressor(matern, alpha=0.1 / weights[rows], optimizer=None)
        return model.fit(X[rows], y[rows]).predict(new)

    ours = kernel.between(X + 0.3, X) @ duals
    np.testing.assert_allclose(ours[:, 0], theirs(slice(None), X + 0.3), atol=1e-4)
    np.testing.assert_allclose(left_out[0], theirs(slice(1, None), X[:1]), atol=1e-4)


def test_with_every_row_a_centre_the_approximation_is_exact():
    X, y, weights = sample()
    given = Kernel(np.ones(3), 0.5), 0.1, X, y, weights, np.arange(10)
    for ours, exact in zip(solve_on_centres(*given, X), solve_exactly(*given), strict=True):
        np.testing.assert_allclose(ours, exact, atol=0.01)


def test_the_gradient_is_that_of_the_marginal_likelihood():
    X, y, weights = sample(30)

    def likelihood(parameters):
        *scales, signal, noise, odds = np.exp(parameters)
        covariance = signal * Kernel(np.array(scales), odds / (1 + odds)).between(X, X)
        covariance += np.diag(noise / weights + 1e-3 * signal)
        fit = (y.T @ np.linalg.solve(covariance, y)).item()
        return -0.5 * (fit + np.linalg.slogdet(covariance)[1])

    at = np.array([0.1, -0.5, -1, 0.2, -2, 0.5])
    slopes = [(likelihood(at + step) - likelihood(at - step)) / 2e-3 for step in 1e-3 * np.eye(6)]
    points = X * np.exp(at[:3])
    by_points, by_others = likelihood_gradient(at[3:], points, y, weights)
    np.testing.assert_allclose([*(points * by_points).sum(axis=0), *by_others], slopes, atol=1e-3)


@pytest.mark.parametrize("model", [SMOOTH[1], {"type": "gaussian_process", "n_centers": 300}])
def test_repeated_customers_are_not_learnt_by_heart(model):
    random = np.random.RandomState(0)
    traits, new = random.normal(size=(200, 3)), random.normal(size=(300, 3))
    leaves = random.logistic(size=200) < traits[:, 0]
    groups = np.repeat(np.arange(200), 4)
    columns = dict(zip("abc", (traits[groups] + random.normal(0, 0.05, (800, 3))).T, strict=True))
    predictor = fit(model, rows_of(columns, leaves[groups], classify=True, groups=groups))
    predicted = predict(predictor, dict(zip("abc", new.T, strict=True)))
    assert rmse(predicted, 1 / (1 + np.exp(-new[:, 0]))) < 0.12


def ripples(count, seed):
    random = np.random.RandomState(seed)
    columns = {name: random.uniform(-1, 1, count) for name in "ab"}
    return columns, np.sin(9 * columns["a"]) * np.sin(9 * columns["b"])


FEW_CENTRES = {"type": "gaussian_process", "n_centers": 15, "max_iter": 5, "batch_size": 100}


@pytest.fixture(scope="module")
def with_experts():
    return fit(FEW_CENTRES | {"n_neighbors": 200}, rows_of(*ripples(900, 0)))


def test_local_experts_learn_what_a_few_centres_cannot(with_experts):
    new, truth = ripples(300, 1)
    assert rmse(predict(fit(FEW_CENTRES, rows_of(*ripples(900, 0))), new), truth) > 0.4
    assert rmse(predict(with_experts, new), truth) < 0.1


def test_local_experts_give_probabilities():
    (columns, target), (new, truth) = ripples(900, 0), ripples(300, 1)
    rows = rows_of(columns, target > 0, classify=True)
    assert rmse(predict(fit(FEW_CENTRES | {"n_neighbors": 200}, rows), new), truth > 0) < 0.3


def test_local_experts_that_gain_nothing_are_not_kept():
    columns, _ = ripples(900, 0)
    noisy = columns["a"] + np.random.RandomState(1).normal(size=900)
    predictor = fit(FEW_CENTRES | {"n_neighbors": 200}, rows_of(columns, noisy))
    assert predictor.single.model.experts is None


def test_local_experts_are_saved_and_their_damage_is_refused(with_experts):
    model, X = with_experts.single.model, np.eye(2, dtype=np.float32)
    loaded = GaussianProcess.load(model.to_files())
    np.testing.assert_array_equal(loaded.predict(X, 1), model.predict(X, 1))
    for name in ("local_points", "local_anchors", "local_mixing", "local_neighbours"):
        with pytest.raises(ValueError, match="shapes"):
            GaussianProcess.load(
                archive.pack(model.to_arrays() | {name: model.to_arrays()[name][:1]})
            )


def test_mixing_finds_a_sum_of_columns():
    random = np.random.RandomState(0)
    columns, new = ({name: random.normal(size=300) for name in "abcd"} for _ in range(2))
    rows, truth = rows_of(columns, np.sin(sum(columns.values()))), np.sin(sum(new.values()))
    plain, mixed = (
        rmse(predict(fit({"type": "gaussian_process", "mixing": mixing}, rows), new), truth)
        for mixing in (False, True)
    )
    assert mixed < 0.6 * plain


def test_it_learns_which_columns_matter():
    random = np.random.RandomState(0)
    columns, new = ({name: random.normal(size=200) for name in "abcdefgh"} for _ in range(2))
    rows = rows_of(columns, np.sin(2 * columns["a"]))
    unlearnt = fit({"type": "gaussian_process", "max_iter": 0}, rows)
    errors = [
        rmse(predict(one, new), np.sin(2 * new["a"])) for one in (fit(SMOOTH[1], rows), unlearnt)
    ]
    assert errors[0] < 0.3 * errors[1]


@pytest.mark.slow
@pytest.mark.parametrize("model", SMOOTH)
def test_probabilities_are_calibrated(model):
    random = np.random.RandomState(0)
    x, grid = random.normal(size=500), np.linspace(-1.5, 1.5, 20)
    rows = rows_of({"x": x}, random.logistic(size=500) < 2 * x - 1, classify=True)
    assert rmse(predict(fit(model, rows), {"x": grid}), 1 / (1 + np.exp(1 - 2 * grid))) < 0.06


@pytest.mark.parametrize("classify", [False, True])
@pytest.mark.parametrize(
    "model", [*SMOOTH, "gradient_boosting", {"type": "auto", "effort": "quick"}]
)
def test_row_weights_count(model, classify):
    random = np.random.RandomState(0)
    y = random.randint(0, 2, 200)
    weights = np.where(y, 3.0, 1.0) * (random.rand(200) > 0.1)
    rows = rows_of({"x": random.normal(size=200)}, y, classify, weights=weights)
    predicted = predict(fit(model, rows), {"x": np.linspace(-1, 1, 30)})
    assert predicted.mean() == pytest.approx(np.average(y, weights=weights), abs=0.06)


def test_a_subset_is_drawn_by_weight():
    model = {"type": "gaussian_process", "approximation": "subset", "n_centers": 30}
    rows = rows_of({"x": np.tile([0, 1], 150)}, np.arange(300) >= 100, times=np.arange(300))
    assert predict(fit(model | {"half_life": 0.05}, rows), {"x": [0]}) == pytest.approx(1, abs=0.01)
    assert predict(fit(model, rows), {"x": [0]}) < 0.9


def test_a_sample_of_the_rows_keeps_every_class():
    rows = rows_of({"x": np.arange(300)}, np.append(np.arange(299) % 2, 2), classify=True)
    pipeline = fit({"type": "gaussian_process", "max_rows": 20}, rows).single
    assert pipeline.target.seen == [0, 1, 2] and len(pipeline.model.centres) == 21


@pytest.mark.parametrize(
    "damage", [{"scales": np.ones(9)}, {"intercepts": np.array([np.nan])}, {"more": np.ones(1)}]
)
def test_a_damaged_gaussian_process_is_refused(damage):
    files = fit("gaussian_process", rows_of({"x": [1, 2, 3]}, [1, 2, 3])).single.model.to_files()
    assert GaussianProcess.load(files).n_features == 1
    with pytest.raises(ValueError, match=r"shapes|finite|not a Gaussian"):
        GaussianProcess.load(archive.pack(archive.unpack(files) | damage))


def test_a_balanced_linear_model_is_tuned_for_the_rare_class():
    random = np.random.RandomState(0)
    x = random.normal(size=3000)
    rare = random.logistic(size=3000) < 2 * x - 5
    predictor = fit({"type": "linear", "class_weight": "balanced"}, rows_of({"x": x}, rare, True))
    called = predict(predictor, {"x": x}) > 0.5
    assert min(called[rare].mean(), 1 - called[~rare].mean()) > 0.7


def test_ridge_converges_where_single_precision_diverges():
    random = np.random.RandomState(0)
    levels = random.zipf(1.3, (5000, 12)) % 200 + 200 * np.arange(12)
    X = sparse.csr_matrix((np.ones(levels.size), levels.ravel(), np.arange(5001) * 12))
    X = sparse.hstack([X, 300 + random.rand(5000, 4)], format="csr", dtype=np.float32)
    y = random.normal(size=2400)[levels].sum(axis=1) + random.normal(0, 0.1, 5000)
    training = Training(X, y, 0, [], 0, 1, SILENT, 2 * random.rand(5000))
    model = Linear(type="linear", alpha=0.0625).fit(training)
    assert np.std(model.predict(X, 1)[:, 0] - y) < 0.1
