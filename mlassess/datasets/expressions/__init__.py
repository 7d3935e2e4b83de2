"""The language of `dataset.derive` and `dataset.train_where`. docs/derive.md describes it."""
