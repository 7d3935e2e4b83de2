"""What a short command spends most of its time loading. The tests' commands fork from here."""

import lightgbm  # noqa: F401
import sklearn.datasets
import sklearn.ensemble
import sklearn.linear_model  # noqa: F401

import mlassess.cli
import mlassess.experiment
import mlassess.reports.html  # noqa: F401
from mlassess.models.trees import compile_scratch_forest
from mlassess.progress import SILENT

compile_scratch_forest(SILENT)
