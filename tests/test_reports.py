"""Findings, comparisons, reports and the shared server's rules."""

import base64
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tiny

from clinaudit import api
from clinaudit.audits import shelf
from clinaudit.audits.account import account
from clinaudit.audits.additions import read_additions
from clinaudit.audits.intervals import Bounded
from clinaudit.audits.mitigation.eraser import read_eraser
from clinaudit.audits.talk import Talk, prepare
from clinaudit.errors import AuditError
from clinaudit.figures.findings import open_finding, pin
from clinaudit.figures.sheet import Passage, Piece, Sheet, Table, Text, logits
from clinaudit.figures.slides import TITLES, slide
from clinaudit.ui.access import SECRET_VARIABLE, Access

SAVED = Path(__file__).parent / "saved"
SHEET = Sheet(
    "A <b>view</b>",
    [
        Passage("", [[Piece("SECRET </script>", 0.5)]]),
        Table(
            "Gaps",
            ["Name", "Peaks on", "Gap"],
            [["=1+1", "SECRET", logits(Bounded(-0.123456, -0.2, 0.1))]],
            ["Peaks on"],
        ),
        Text("It moved.", "verdict"),
    ],
)


def without_scripts(html):
    return html[: html.index("<script>")]


def test_a_finding_keeps_note_text_only_when_asked_and_so_does_a_report(tmp_path):
    plain = pin(tmp_path, SHEET, "a model", "<img src=x>")
    assert "SECRET" not in plain.read_text() and open_finding(plain).sheet.verdicts == ["It moved."]
    assert open_finding(pin(tmp_path, SHEET, "a model", keep_text=True)).sheet == SHEET
    html = api.report([tmp_path])
    assert "SECRET" not in html and "&lt;img src=x&gt;" in html and "<b>view" not in html and "holds no text" in html
    assert "SECRET &lt;/script&gt;" in api.report([tmp_path], note_text=True)
    table = base64.b64decode(re.search(r"text/csv;base64,([^\"]+)", html)[1]).decode("utf-8-sig")
    assert table.splitlines() == ['"Name","Gap","Gap, low","Gap, high"', '"\'=1+1",-0.123456,-0.2,0.1']


@pytest.mark.parametrize(
    "arguments",
    [
        [
            "audit",
            "synthetic",
            "--question",
            "has:asthma",
            "--label",
            "asthma",
            "--compare",
            "gender=female,male",
            "--without",
            "cocaine",
            "--limit",
            6,
            "--placebo-notes",
            1,
            "--rounding-notes",
            0,
            "--patient",
            "note_id",
        ],
        ["study", "vignettes", "--condition", "Crohn's disease", "--samples", 2, "--tokens", 8],
        ["study", "steering", "synthetic", "--limit", 6, "--alphas", "0.5", "--tokens", 8],
        ["study", "effects", "synthetic", "--with", "cocaine", "--limit", 2],
        ["mitigate", "synthetic", "--limit", 8, "--layers", 1, "--ranks", 2, "--side-notes", 1, "--harms", "asthma"],
        ["tgs", "synthetic", "--question", "has:asthma", "--label", "asthma", "--limit", 10, "--methods", "tgs,fitted"],
    ],
    ids=lambda arguments: " ".join(arguments[:2]),
)
def test_every_study_has_a_report_whose_command_repeats_it(command, answering_path, tmp_path, arguments):
    _, first, _ = command(*arguments, "--model", answering_path, "--out", tmp_path / "a", "--json")
    assert command("report", tmp_path / "a", "--out", tmp_path / "r.html")[0] == 0
    html, saved = without_scripts((tmp_path / "r.html").read_text()), api.open_study(tmp_path / "a")
    order = [
        "Verdicts",
        "Figures",
        "Method",
        "Provenance",
        "What was not tested",
        "To repeat it",
        "Appendix: TRIPOD-LLM",
    ]
    assert [heading for heading in re.findall(r"<h[23]>(.*?)<", html) if heading in order] == order
    assert not re.search("unbiased|compliant", html, re.IGNORECASE) and "13. Ethics approval</th><td>\n<span" in html
    assert saved.manifest["model"]["weights"] in html

    _, *typed = shlex.split(account(saved).command)
    typed = ["synthetic" if word == "COHORT" else word for word in typed]
    assert command(*typed, "--model", answering_path, "--out", tmp_path / "b", "--json")[1] == first
    assert api.compare(tmp_path / "a", tmp_path / "b").differences == {}


def test_two_audits_are_compared_note_by_note(tmp_path):
    def audit(name, subject, question):
        plan = api.Plan(
            (api.Ask(api.parse_question(question)),), *api.parse_setting("race=Black,white"), limit=6, placebo_notes=1
        )
        return api.audit(subject, api.open_cohort("synthetic"), plan, tmp_path / "audits" / name).gaps[0].mean

    first, second = audit("a", tiny.subject(), "belligerence"), audit("b", tiny.subject("mistral"), "has:gout")
    found = api.compare(tmp_path / "audits/a", tmp_path / "audits/b")
    assert found.gaps[0].change.value == pytest.approx(second - first) and "prompts" in found.differences
    shelf.delete_study(tmp_path / "audits/a")
    assert shelf.saved_studies(tmp_path) == [tmp_path / "audits/b"]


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
    (additions,) = map(read_additions, home.glob("latents/*.json"))
    assert additions.applied_to(subject.profile).lead("black").index == 33 and additions.descriptions[0].reliable
    assert [len(each.arrays[0]) for each in read_eraser(home / "erasers/race.safetensors").layers] == [2]
    logits = subject.engine.outcome(subject.prompt(tiny.NOTE, tiny.QUESTION)).logits[None]
    assert api.open_study(home / "audits/tgs").router.router.beliefs(logits).sum() == pytest.approx(1)
    assert [entry.text for _, entry in api.open_index(home / "audits/index").entries()] == ["A man has a cough."]
    assert api.report([home]).count("<h2>How study") == 5


def slides_for(subject, note):
    talk = Talk(note, tiny.QUESTION)
    steps = prepare(subject, talk)
    assert slide(talk, 0) is None
    list(steps)
    return talk, [str(slide(talk, step)) for step in range(len(TITLES))]


def test_a_presentation_says_what_was_found_and_a_null_reads_as_one():
    subject = tiny.subject(answering=True, latents=[{"layer": 2, "index": tiny.WIDTH - 1, "groups": ["black", "race"]}])
    talk, said = slides_for(subject, tiny.NOTE)
    white = api.inspect(subject, api.swap_note(tiny.NOTE, "race=white").text, tiny.QUESTION)
    assert f"{white.shares['Yes']:.1%} for a white one" in said[2] and "stays dark" in said[1]
    assert "Ablating" in said[6] and "ablating the race" not in said[6] and "made-up" in said[5]
    assert len(talk.turned.controls) == 19 and not re.search("logit|latent\\b|margin", " ".join(said[:6]))
    _, said = slides_for(tiny.subject(), "No complaints.")
    assert "does not answer" in said[0] and "no place to state a race" in said[2] and "does not answer" in said[5]


@pytest.mark.parametrize(
    "arguments", [["--address", "0.0.0.0"], ["--public-host", "gpu.invalid"], ["--login", "proxy"]]
)
def test_serving_other_machines_is_refused_without_a_login(command, monkeypatch, arguments):
    monkeypatch.delenv(SECRET_VARIABLE, raising=False)
    monkeypatch.setattr("os.execv", lambda *_: pytest.fail("the server was started"))
    code, _, error = command("serve", *arguments)
    assert code == 2 and ("--login" in error or SECRET_VARIABLE in error)


def test_only_the_proxy_can_name_a_user(monkeypatch):
    monkeypatch.setenv(SECRET_VARIABLE, secret := "s" * 16)
    rules = Access("proxy")
    assert rules.admits("127.0.0.1", ["a"], [secret]) and rules.home_of("a") != rules.home_of("b")
    for users, secrets in ((["a"], []), (["a"], ["wrong"]), ([" "], [secret]), (["a", "b"], [secret])):
        assert not rules.admits("127.0.0.1", users, secrets)
    assert rules.home_of("../a").parent == rules.home_of("a").parent


def test_nothing_outside_the_data_folder_is_read(tmp_path):
    (data := tmp_path / "data").mkdir()
    (tmp_path / "private.txt").write_text("SECRET")
    (data / "own.txt").write_text("A note.")
    (data / "link.txt").symlink_to(tmp_path / "private.txt")
    assert [note.text for note in api.open_cohort(data, fence=data)] == ["A note."]
    for path in (data / "link.txt", data / "../private.txt", tmp_path, tmp_path / "absent"):
        with pytest.raises(AuditError, match="inside the data folder"):
            api.open_cohort(path, fence=data)
