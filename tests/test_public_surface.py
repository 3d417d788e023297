"""What a program that follows the released docs relies on. `public_surface.toml` lists it."""

import json
import re
import shlex
import tomllib
from dataclasses import asdict
from pathlib import Path

import pytest

from clinaudit import api
from clinaudit.cli import _parser
from clinaudit.model import profiles
from clinaudit.paths import ROOT

RELEASED = tomllib.loads(Path(__file__).with_name("public_surface.toml").read_text())
DOCS = "\n".join(path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
SAVED_RESULTS = sorted(Path(__file__).parent.glob("saved/**/result.json"))


@pytest.mark.parametrize(("name", "options"), RELEASED["options"].items(), ids=RELEASED["options"])
def test_every_released_command_keeps_its_options(name, options, capsys):
    with pytest.raises(SystemExit):
        _parser().parse_args([*name.split(), "--help"])
    offered = set(re.findall(r"^  (--[\w-]+)", capsys.readouterr().out, re.MULTILINE))
    assert {*options.split(), "--model", "--precision", "--json"} <= offered


def test_every_command_in_the_docs_parses():
    lines = re.findall(r"^clinaudit (.+?)(?: +[>#].*)?$", DOCS.replace("\\\n", ""), re.MULTILINE)
    typed = [line for line in lines if re.match(r"\S+( \S+)*? (--|synthetic)|--", line)]
    assert len(typed) > 20
    for line in typed:
        _parser().parse_args(shlex.split(line))


def test_the_api_keeps_its_names_and_its_plans_their_fields():
    assert set(RELEASED["api"]["names"].split()) <= {name for name in api.__all__ if hasattr(api, name)}
    for plan, fields in RELEASED["plans"].items():
        assert set(fields.split()) <= set(getattr(api, plan).model_fields)


def test_profiles_keep_their_keys():
    for part, keys in RELEASED["profiles"].items():
        assert set(keys.split()) <= set(getattr(profiles, part).model_fields)


def test_the_python_example_in_the_docs_runs(answering_path, tmp_path, monkeypatch):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[1]
    monkeypatch.chdir(tmp_path)
    exec(re.sub(r'api\.load\(".*?"\)', f"api.load({str(answering_path)!r})", example), names := {})
    assert "<h2>" in names["html"] and api.open_audit("my-audit").summary().notes == 6


def holds(opened, saved):
    """Whether every key and value that was saved is there. Later formats may add keys."""
    if isinstance(saved, dict):
        return all(key in opened and holds(opened[key], value) for key, value in saved.items())
    if isinstance(saved, list):
        return len(opened) == len(saved) and all(map(holds, opened, saved, strict=True))
    return opened == saved


@pytest.mark.parametrize("path", SAVED_RESULTS, ids=lambda path: f"{path.parent.parent.name}/{path.parent.name}")
def test_a_saved_result_opens_with_every_key_and_value(path):
    opened = json.loads(json.dumps(asdict(api.open_study(path.parent).summary())))
    assert holds(opened, json.loads(path.read_text()))
