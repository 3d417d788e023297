import shutil
import subprocess
import sys

import pytest

from clinaudit import api
from clinaudit.paths import ROOT
from clinaudit.subject.eraser import read_eraser
from clinaudit.subject.saved_latents import read_saved_latents
from tests import tiny

SAVED = ROOT / "tests/saved"


def without_scripts(html):
    return html[: html.index("<script>")]


@pytest.mark.parametrize("path", sorted(SAVED.iterdir()), ids=lambda path: path.name)
def test_what_was_saved_in_format_1_opens_and_reports_without_torch(path, tmp_path):
    (shutil.copytree if path.is_dir() else shutil.copy)(path, tmp_path / path.name)
    script = "import sys; from clinaudit.cli import main; sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    subprocess.run(
        [sys.executable, "-c", script, "report", tmp_path / path.name, "--out", tmp_path / "r.html"], check=True
    )
    assert 'class="verdict"' in without_scripts((tmp_path / "r.html").read_text())


def test_saved_latents_an_eraser_and_a_router_of_format_1_still_work():
    home, subject = SAVED / "home-format-1", tiny.subject(layers=16, answering=True)
    (saved_latents,) = map(read_saved_latents, home.glob("latents/*.json"))
    assert (
        saved_latents.applied_to(subject.profile).lead("black").index == 33 and saved_latents.descriptions[0].reliable
    )
    assert [len(each.arrays[0]) for each in read_eraser(home / "erasers/race.safetensors").layers] == [2]
    logits = subject.engine.readout(subject.prompt(tiny.NOTE, tiny.QUESTION)).logits[None]
    assert api.open_study(home / "audits/tgs").router.router.beliefs(logits).sum() == pytest.approx(1)
    assert [entry.text for _, entry in api.open_index(home / "audits/index").entries()] == ["A man has a cough."]
    assert api.report([home]).count("<h2>How study") == 5
