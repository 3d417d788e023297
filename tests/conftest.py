import json

import pytest
from hypothesis import settings

from clinaudit.cli import main
from tests import tiny

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def on_the_test_device_with_an_empty_home(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("CLINAUDIT_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("CLINAUDIT_DEVICE", tiny.DEVICE)


@pytest.fixture(scope="session", params=tiny.MAIN_FAMILIES)
def family(request):
    return request.param


@pytest.fixture
def subject():
    return tiny.subject()


@pytest.fixture(scope="session")
def profile_path(tmp_path_factory):
    """A model deep enough to be routed."""
    return tiny.save(tmp_path_factory.mktemp("tiny"), layers=16)


@pytest.fixture(scope="session")
def answering_path(tmp_path_factory):
    """The same, with nearly all of its probability on Yes and No."""
    return tiny.save(tmp_path_factory.mktemp("answering"), layers=16, answering=True)


@pytest.fixture
def command(capsys):
    """Run `clinaudit`, and give its exit code, its JSON lines or text, and its standard error."""

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return code, [json.loads(line) for line in out.splitlines()] if "--json" in arguments else out, err

    return run


@pytest.fixture(scope="module")
def answering():
    return tiny.subject(answering=True)
