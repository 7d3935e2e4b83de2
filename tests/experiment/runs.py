"""Runs for tests that are about a run, or a later command, and not about `train` itself."""

import mlassess


def train_here(cli, config, *overrides):
    """The JSON of `mlassess train`, made in this process, which is about twice as quick."""
    return dict(
        mlassess.train(cli.folder / config, overrides, runs_dir=cli.folder / "runs", jobs=1)
    )
