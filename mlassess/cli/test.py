from mlassess.cli import options, output
from mlassess.cli.report import show_run
from mlassess.store.lookup import find_finished, runs_folder


def score_test(
    run: options.RunName,
    data: options.Data = None,
    as_json: options.Json = False,
    markdown: options.Markdown = False,
    trust: options.Trust = None,
    runs_dir: options.RunsDir = None,
    jobs: options.Jobs = None,
) -> None:
    """Score the sealed test rows, and count the look.

    \b
    Example:
      mlassess test latest
    """
    output.require_one_format(as_json, markdown)
    found, note = find_finished(run, runs_folder(runs_dir))
    output.warn(filter(None, [note]))

    from mlassess.commands import test as command

    with options.runtime_for(runs_dir, jobs) as runtime:
        tested = command.test(found, data, runtime)
    show_run(tested, as_json, markdown)
