import json
import re
import shutil
import subprocess
import sys
from typing import get_args

import pandas as pd
import pytest
import typer
import yaml

from mlassess import limits
from mlassess.advice import ADVICE
from mlassess.cli import app
from mlassess.config.loading import load_config
from mlassess.config.schema import json_schema
from mlassess.metrics import METRICS
from mlassess.record import Record, Verdict
from tests.command import ROOT
from tests.manual import blocks, follow
from tests.tables import customers, predictions_of, write_experiment

COMMANDS = typer.main.get_command(app).commands
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]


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
    setting_up, script, _ = (text for language, text in blocks("docs/ci.md") if language == "sh")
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


@pytest.mark.slow
def test_the_monthly_job_promotes_a_better_model_and_keeps_it(cli, real_data):
    *_, script = (text for language, text in blocks("docs/ci.md") if language == "sh")
    cli.write("monthly.sh", script)
    bikes = pd.read_csv(real_data("tables/bike_hour.csv")).drop(columns=["casual", "registered"])
    months = [rows for _, rows in bikes.groupby(bikes["dteday"].str[:7])]
    pd.concat(months[:4]).to_csv(cli.folder / "history.csv", index=False)
    cli("init", "history.csv", "--target", "cnt", "-o", "bikes.yaml")
    weak, strong = "model={type: tree, max_depth: 2}", "model={type: extra_trees, n_estimators: 20}"
    cli("train", "bikes.yaml", weak)
    cli("promote", "latest", "champion")

    outcomes = []
    for rows, challenger in zip(months[4:6], (strong, weak), strict=True):
        rows.to_csv(cli.folder / "new.csv", index=False)
        command = ["sh", "monthly.sh", "bikes.yaml", "history.csv", "new.csv", challenger]
        outcomes += subprocess.check_output(command, cwd=cli.folder, env=cli.environment).split()
        assert f"{len(rows)} new" in (cli.folder / "month.md").read_text()
    assert outcomes == [b"promoted", b"kept"]
    assert cli.json("report", "champion")["config"]["model"]["type"] == "extra_trees"
    assert len(pd.read_csv(cli.folder / "history.csv")) == sum(map(len, months[:6]))


@pytest.mark.slow
def test_the_python_example(cli):
    [code] = [text for language, text in blocks("docs/python.md") if language == "python"]
    cli("init", "--example", "auctions")
    command = [sys.executable, "-c", code]
    printed = subprocess.check_output(command, cwd=cli.folder, env=cli.environment, text=True)
    assert "'low'" in printed and "price_high" in printed and "'validated'" in printed
    assert printed.split()[-1] in get_args(Verdict)


@pytest.mark.slow
def test_a_model_and_a_metric_are_each_one_file_and_one_entry(cli):
    package = shutil.copytree(ROOT / "mlassess", cli.folder / "copy/mlassess")
    page = (ROOT / "docs/architecture.md").read_text()
    steps = r"Write `mlassess/(\S+)`:\n\n```python\n(.*?)```.*?`(\w+)` in `mlassess/(\S+)`:"
    recipes = re.findall(steps + r"\n\n```python\n(.*?)```", page, re.S)
    assert len(recipes) == 2
    for new_file, code, table, home, entry in recipes:
        (package / new_file).write_text(code)
        opening = f"\n{table} = {{\n"
        (package / home).write_text((package / home).read_text().replace(opening, opening + entry))

    def run(*arguments):
        process = cli.start(*arguments, "--json", env={"PYTHONPATH": str(package.parent)})
        printed, complaints = process.communicate()
        assert process.returncode == 0, complaints
        return json.loads(printed)

    table = customers()[["id", "size", "amount"]]
    config = write_experiment(cli, table=table, model={"type": "nearest"}, refit=True)
    trained = run("train", config, "metrics=[within_a_tenth]")
    rows = predictions_of(cli, trained)
    score = trained["metrics"]["validation"]["within_a_tenth"]
    near = (rows["prediction"] - rows["truth"]).abs() <= 0.1 * rows["truth"]
    assert score["low"] < score["value"] == pytest.approx(near.mean())
    assert run("predict", "latest", "table.csv", "-o", "out.csv")["rows"] == 400
    assert run("explain", "latest")["importance"][0]["column"] == "size"


def test_the_yaml_examples_are_valid():
    whole, features = (text for language, text in blocks("docs/config.md") if language == "yaml")
    assert load_config(yaml.safe_load(whole + features)).model.features.target_encoding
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
    keys = {key for section in sections.values() for key in section.get("properties", [])}
    pages = ("config.md", "auto.md", "estimators.md", "predictions.md")
    assert not (keys | set(METRICS)).difference(*map(documented, pages))
    assert not set(gate) - documented("ci.md")


def test_every_finding_field_and_limit_is_documented():
    assert not set(ADVICE) - documented("findings.md")
    assert not set(Record.__annotations__) - documented("run-format.md")
    page = (ROOT / "docs/limits.md").read_text()
    rows = re.findall(r"^\|[^|]+\| ([\d,e+]*\d)( GiB)?[^|]*\| `(\w+)` \|$", page, re.M)
    stated = {
        name: float(size.replace(",", "")) * 2 ** (30 * bool(gib)) for size, gib, name in rows
    }
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}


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
