"""What a short command spends most of its time loading. The tests' commands fork from here."""

import importlib
import pkgutil

import lightgbm  # noqa: F401
import sklearn.datasets
import sklearn.ensemble
import sklearn.linear_model  # noqa: F401

import mlassess.cli
import mlassess.commands
import mlassess.reports.html
from mlassess.config.model import MODELS, model_class
from mlassess.forest import compiling

for command in pkgutil.iter_modules(mlassess.commands.__path__):
    importlib.import_module(f"mlassess.commands.{command.name}")
for name in MODELS:
    model_class(name)
compiling.load()
