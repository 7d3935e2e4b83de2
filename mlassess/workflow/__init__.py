"""Rows in, a Predictor out: features and model, then the later steps."""
