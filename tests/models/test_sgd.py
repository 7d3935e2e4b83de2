import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import log_loss

from mlassess.models.base import Training
from mlassess.models.sgd import Sgd
from mlassess.progress import SILENT


@pytest.mark.parametrize("alpha", [0.0001, 0.1])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_rare_classes_are_learnt_from_a_sparse_matrix_as_from_a_dense_one(n_classes, alpha):
    random, rows = np.random.default_rng(0), 4000
    X = random.normal(size=(rows, 4)).astype(np.float32)
    rare = random.logistic(size=rows) < -5.2 + 1.5 * X[:, 0] + X[:, 1]
    y = np.where(rare, n_classes - 1, (X[:, 2] > 0) * (n_classes - 2))

    settings = Sgd(type="sgd", alpha=alpha).with_defaults("classification")
    matrix = sparse.csr_matrix(X)
    ours = settings.fit(Training(matrix, y, n_classes, [], 0, 1, SILENT)).predict(matrix, 1)
    dense = SGDClassifier("log_loss", alpha=alpha, random_state=0).fit(X, y).predict_proba(X)
    assert log_loss(y, ours) == pytest.approx(log_loss(y, dense), rel=0.03)
