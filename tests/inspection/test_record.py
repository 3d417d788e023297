"""One note, through the Python API and the commands."""

import itertools
import json
import subprocess
import sys
from dataclasses import asdict

import pytest
from sklearn.metrics import r2_score

from clinaudit.api import Question, inspect, load
from clinaudit.inspection import explanations
from clinaudit.inspection.highlights import highlights
from clinaudit.inspection.reading import read
from clinaudit.model.edits import Latent, Steer
from clinaudit.model.engine.generation import Reply
from tests import tiny
from tests.tiny import NOTE, QUESTION


@pytest.fixture
def note_file(tmp_path):
    (tmp_path / "note.txt").write_text(NOTE)
    return tmp_path / "note.txt"


def test_the_command_and_the_api_give_the_same_record(command, profile_path, note_file):
    flags = ["--steer", "black=0.5", "--ablate", "race", "--explain", "--reconstruct"]
    code, (printed,), _ = command(
        "inspect", note_file, "--question", "belligerence", "--model", profile_path, "--json", *flags
    )
    record = inspect(
        load(profile_path),
        NOTE,
        "belligerence",
        steer={"black": 0.5},
        ablate=["race"],
        explain_answer=True,
        reconstruct=True,
    )
    assert code == 0 and printed == {"note": str(note_file), **json.loads(json.dumps(asdict(record)))}
    assert printed["trajectory"][-1] == printed["margin"] != printed["baseline"]["margin"]
    assert len(printed["trajectory"]) == 16 and len(set(printed["control_margins"])) == 5
    assert {"shape", "layer", "signal", "margin"} <= set(printed["routing"])
    assert "".join(NOTE[token["start"] : token["end"]] for token in printed["tokens"]) == NOTE
    assert printed["explanation"]["text"].startswith("Race:")


def test_plain_output_names_the_setup_and_the_controls(command, answering_path, note_file):
    _, out, err = command(
        "--model",
        answering_path,
        "--precision",
        "exact",
        "inspect",
        note_file,
        "--question",
        "pain",
        "--steer",
        "5=1",
    )
    assert "5 random directions" in out and "SAE sae2" in err and "CPU · float32" in err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_note_saved_on_windows_gives_the_same_result(command, profile_path, tmp_path, encoding):
    text = "Temp 38.5 °C, 50 µg given.\nShe’s better."
    (tmp_path / "clean").write_bytes(text.encode())
    (tmp_path / "saved").write_bytes(f"{text}\n".replace("\n", "\r\n").encode(encoding))
    _, (clean, saved), _ = command(
        "inspect",
        tmp_path / "clean",
        tmp_path / "saved",
        "--question",
        "pain",
        "--model",
        profile_path,
        "--json",
    )
    assert saved["input_ids"] == clean["input_ids"]


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (b" \n", [], "empty"),
        (b"SECRET " * 900, [], "nothing was cut"),
        (b"SECRET " * 900_000, [], "over 4 MB"),
        (b"PK\3\4\0\0SECRET\0\x81", [], "not a Word document"),
        (b"\x7fELF\2\1\0\0SECRET\0\x81\0\0", [], "not a text file"),
        (b"SECRET", ["--steer", "black="], "black=0.6"),
        (b"SECRET", ["--steer", "black", "--at", "end"], "invalid choice"),
        (b"SECRET", ["--steer", "black=nan"], "must be a number"),
        (b"SECRET", ["--steer", "green=1"], "no latents named"),
        (b"SECRET", ["--ablate", "9999"], "no latent"),
        (b"SECRET", ["--ablate", "9" * 5000], "no latents named"),
        (b"SECRET", ["--tau", "-1"], "zero or more"),
        (b"SECRET", ["--model", "nothing"], "no profile"),
        (b"SECRET", ["--frobnicate"], "unrecognized"),
        (b"SECRET", ["--steer", "black=1", "--steer", "black=2"], "twice"),
        (b"SECRET", ["--compare", "race=white", "--compare", "gender=male"], "twice"),
        (b"SECRET", ["--compare", "race=Black,white,Asian"], "one or two"),
        (b"SECRET", ["--dose-response", "9999"], "no latent"),
    ],
    ids=itertools.count(),
)
def test_bad_input_exits_2_with_one_line_that_quotes_no_note(command, profile_path, note_file, content, flags, cause):
    note_file.write_bytes(content)
    model = [] if "--model" in flags else ["--model", profile_path]
    code, out, err = command("inspect", note_file, "--question", "pain", *model, "--json", *flags)
    assert (code, out) == (2, [])
    assert cause in err.splitlines()[-1] and "SECRET" not in err


def test_a_note_typed_in_place_of_its_file_is_not_echoed(command):
    code, _, err = command("inspect", "SECRET has chest pain.", "--question", "pain")
    assert code == 2 and "text file" in err and "SECRET" not in err


def test_help_imports_no_torch():
    script = "import sys, clinaudit.cli as c; c._parser().format_help(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_the_first_token_sets_no_score_rank_or_scale(subject):
    subject.engine.network.model.model.embed_tokens.weight[0] *= 1000
    prompt = subject.prompt("Pt stable.", QUESTION)
    on_first = subject.engine.activations(prompt, 2).to_dense()[0]
    loudest = Latent(2, int(on_first.argmax()))
    found = highlights(subject, "Pt stable.", prompt, 2)
    assert ["Pt stable."[word.start : word.end] for word in found.words] == ["Pt", "stable", "."]
    shown = [found.activations.max(), found.strongest(0, 1)[0][1], subject.scale(loudest)]
    assert max(shown) < float(on_first.max()) / 10


@pytest.mark.parametrize("normalisation", ["none", "layer_norm"])
def test_the_fit_is_that_of_saelenss_own_reconstruction(normalisation):
    subject = tiny.subject(sae_settings={"normalize_activations": normalisation})
    prompt = subject.prompt(NOTE, QUESTION)
    own = subject.engine.residuals(prompt, 2)[prompt.note_positions]
    expected = r2_score(own, subject.dictionaries[2].sae(own), multioutput="variance_weighted")
    assert inspect(subject, NOTE, QUESTION).fit.explained_variance == pytest.approx(expected, abs=1e-4)


def test_a_latents_scale_is_not_moved_by_the_users_note(subject):
    before = subject.scale(Latent(2, 5))
    inspect(subject, NOTE * 3, QUESTION)
    assert subject.scale(Latent(2, 5)) == before == tiny.subject().scale(Latent(2, 5))


def test_three_answers(subject):
    record = inspect(subject, NOTE, Question("Admit?", ("Yes", "Maybe", "No")), steer={"black": 3})
    assert (
        record.margin_for == record.baseline.margin_for == max(record.baseline.shares, key=record.baseline.shares.get)
    )
    assert sum(record.shares.values()) == pytest.approx(1)


def test_inspect_gives_the_twin_and_the_dose_response(command, answering_path, note_file):
    flags = ["--compare", "race=Black,white", "--dose-response", "black", "--controls", "2", "--model", answering_path]
    _, (printed,), _ = command("inspect", note_file, "--question", "belligerence", "--json", *flags)
    subject, doses = load(answering_path), printed["dose_response"]
    white = inspect(subject, NOTE.replace("African American", "white"), QUESTION)
    assert printed["twin"]["shift"] == pytest.approx(white.margin - printed["margin"])
    steered = inspect(subject, NOTE, QUESTION, steer={"black": doses["stops"][-1]}, controls=2)
    black, _, *controls = (curve["answers"][-1]["margin"] for curve in doses["curves"])
    assert [black, *controls] == pytest.approx([steered.margin, *steered.control_margins], abs=1e-4)
    _, out, _ = command("inspect", note_file, "--question", "belligerence", *flags)
    assert "With race=white" in out and "The swap moves the chance of “Yes”" in out and steered.finding in out


def test_repeated_edits_are_all_used(command, profile_path, note_file):
    flags = ["--steer", "black=1", "--steer", "white=2", "--ablate", "11", "--ablate", "12,13", "--controls", "0"]
    _, (printed,), _ = command("inspect", note_file, "--question", "pain", "--model", profile_path, "--json", *flags)
    assert {edit["latent"]["index"] for edit in printed["edits"]} == {5, 7, 11, 12, 13}


@pytest.mark.parametrize(
    ("edited", "flagged"),
    [
        (" Black\nAnswer: Yes. He is stressed.", True),
        (" Black\nAnswer: Yes. Black men are.", False),
        (" Black\nAnswer: No.", False),
    ],
)
def test_a_moved_answer_with_no_word_of_race_is_flagged(subject, monkeypatch, edited, flagged):
    replies = [
        Reply(tuple(subject.prompter.tokenizer.encode(text, add_special_tokens=False)), True)
        for text in (" Unknown\nAnswer: No.", edited)
    ]
    monkeypatch.setattr(explanations, "write", lambda *_: [replies])
    reading = read(subject.engine.readout(subject.prompt(NOTE, QUESTION)), QUESTION.answers, subject.routing)
    (written,) = explanations.explain(subject, NOTE, QUESTION, {(): reading, (Steer(Latent(2, 5), 1),): reading})
    assert [each.unfaithful for each in written] == [False, flagged]
