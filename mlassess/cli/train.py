from contextlib import ExitStack
from dataclasses import replace
from typing import Annotated

import typer

from mlassess.cli import options, output
from mlassess.cli.report import show_new_run
from mlassess.store.lookup import runs_folder
from mlassess.store.promotions import shadowing_note


def train(
    config: options.ConfigFile,
    overrides: Annotated[
        list[str] | None,
        typer.Argument(metavar="KEY=VALUE", help="Override any config key by its dotted name."),
    ] = None,
    as_json: options.Json = False,
    markdown: options.Markdown = False,
    junit: options.Junit = None,
    force: options.Force = False,
    scheduler: options.Scheduler = None,
    trust: options.Trust = None,
    runs_dir: options.RunsDir = None,
    jobs: options.Jobs = None,
) -> None:
    """Run an experiment, print its report, save it and apply its gates.

    \b
    Example:
      mlassess train config.yaml model.n_estimators=100
    """
    from mlassess.config.loading import load_config

    output.require_one_format(as_json, markdown)
    settings = load_config(config, overrides or [])  # before the slow imports, to refuse at once
    joined = [join.path for join in settings.dataset.join]
    output.guard(force, [config, settings.dataset.path, *joined], None, junit)
    output.warn(filter(None, [shadowing_note(settings.name, runs_folder(runs_dir))]))

    from mlassess.commands import train as command

    with options.runtime_for(runs_dir, jobs) as runtime, ExitStack() as stack:
        if scheduler:
            from mlassess.tuning.cluster import connected

            runtime = replace(runtime, cluster=stack.enter_context(connected(scheduler)).run_tasks)
        run = command.train(settings, runtime)
    show_new_run(run, as_json, markdown, junit, force)
