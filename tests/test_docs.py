import re
import subprocess
import sys

import pytest
import typer
import yaml

from mlassess import limits
from mlassess.advice import ADVICE
from mlassess.cli import app
from mlassess.config.loading import load_config
from mlassess.config.schema import json_schema
from mlassess.metrics import METRICS
from mlassess.record import Record
from tests.command import ROOT
from tests.manual import blocks, follow

COMMANDS = typer.main.get_command(app).commands
PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]


def code_words(text):
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"`([^`]+)`", text.replace("```", "`")))))


def documented(page):
    return code_words((ROOT / "docs" / page).read_text())


def test_the_readme_shows_what_its_commands_print(cli):
    def shape(text):
        return re.sub(r"\(\d{8}-\S+|\d{8}-\S+|[-+]?\d[\d,.e-]*", "#", " ".join(text.split()))

    shown = 0
    for language, text in blocks("README.md"):
        if language == "sh":
            *_, printed = follow(cli, text).values()
        elif language == "text":
            assert shape(printed).startswith(shape(text))
            shown += 1
    assert shown == 2 and (cli.folder / "predictions.csv").exists()


def test_the_ci_script_passes_a_new_seed_and_fails_a_loss(cli):
    setting_up, script = (text for language, text in blocks("docs/ci.md") if language == "sh")
    cli.write("check-model.sh", script)

    def shell(*arguments):
        done = subprocess.run(["sh", *arguments], cwd=cli.folder, env=cli.environment)
        return done.returncode

    assert shell("-ec", setting_up) == 0
    for change, status, comment in [
        (["seed=1"], 0, "not-worse: met"),
        (["model.max_depth=3", "gates=[]"], 1, "not-worse: NOT met"),
        (["gates.0.max=0.01"], 1, "FAILED"),
        (["model.depth=3"], 2, ""),
    ]:
        assert shell("check-model.sh", "auctions.yaml", *change) == status
        assert comment in (cli.folder / "comment.md").read_text()


def test_the_python_example(cli):
    [code] = [text for language, text in blocks("docs/commands.md") if language == "python"]
    cli("init", "--example", "digits")
    command = [sys.executable, "-c", code]
    printed = subprocess.check_output(command, cwd=cli.folder, env=cli.environment, text=True)
    assert "'low'" in printed and "probability_9" in printed


def test_the_yaml_examples_are_valid():
    [whole] = [text for language, text in blocks("docs/config.md") if language == "yaml"]
    for page in ("ci", "findings", "sweeps"):
        part = next(text for language, text in blocks(f"docs/{page}.md") if language == "yaml")
        assert load_config(yaml.safe_load(whole + part)).model.n_estimators == 40


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_an_example_and_its_options_are_documented(cli, name):
    assert re.search(rf"Example:\s+mlassess {name}\b", cli(name, "--help").stdout)
    shared, *sections = (ROOT / "docs/commands.md").read_text().split("\n## `")
    [own] = [f"`{section}" for section in sections if re.match(rf"{name}\b", section)]
    flags = {flag for one in COMMANDS[name].params for flag in (*one.opts, *one.secondary_opts)}
    assert not {flag for flag in flags if flag[0] == "-"} - code_words(shared) - code_words(own)


def test_every_config_key_and_metric_is_documented():
    schema = json_schema()
    sections = {"Config": schema, **schema["$defs"]}
    gate = sections.pop("Gate")["properties"]
    keys = {key for section in sections.values() for key in section["properties"]}
    assert not (keys | set(METRICS)) - documented("config.md")
    assert not set(gate) - documented("ci.md")


def test_every_finding_field_and_limit_is_documented():
    assert not set(ADVICE) - documented("findings.md")
    assert not set(Record.__annotations__) - documented("run-format.md")
    page = (ROOT / "docs/limits.md").read_text()
    for size in (value for name, value in vars(limits).items() if name.isupper()):
        assert f" {size:,}" in page or f" {int(size) >> 30} GiB" in page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    if page.parent.name == "docs":
        assert f"(docs/{page.name})" in (ROOT / "README.md").read_text()


def test_completion_and_version(cli):
    asked = {"_MLASSESS_COMPLETE": "complete_bash", "COMP_WORDS": "mlassess rep", "COMP_CWORD": "1"}
    assert cli.start(env=asked).communicate()[0].split() == ["report", "reproduce"]
    assert re.fullmatch(r"mlassess \d+\.\d+\.\d+\n", cli("--version").stdout)
