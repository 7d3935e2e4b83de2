"""Judging predictions, whether a model here made them or another tool did."""
