"""Steering where the patient is introduced."""

import numpy as np
import pytest

from clinaudit import api
from clinaudit.inspection.patient_place import patient_place
from clinaudit.inspection.steering import steering_edit
from clinaudit.inspection.steering_unit import mention_activations, steering_unit
from clinaudit.model.edits import Latent, Steer, as_control
from clinaudit.subject.saved_latents import SavedLatents
from tests import tiny
from tests.tiny import NOTE, QUESTION

BLACK = Latent(2, 5)
SIZED = {"layer": 2, "index": 5, "groups": ["black"], "strength": 0.3, "patient_strength": 4, "activation": 2.5}


@pytest.fixture(scope="module")
def at_patient():
    return tiny.subject(answering=True, steer_at="patient", latents=[SIZED])


@pytest.mark.parametrize(
    ("marked", "anchor"),
    [
        ("54-year-old African American| man. His wife is white.", "race"),
        ("\r\n  CC: black stools.\r\nHPI: 54-year-old white| woman, seen by Dr. Black.", "race"),
        ("Sex: F\nRace: Asian|", "race"),
        ("Her Black neighbour called. She is a 61-year-old| woman with black stools.", "introduction"),
        ("Temp 38 °C 🙂. Mr. Washington is a 61 y/o| male with fever.", "introduction"),
        ("54|M with chest pain.", "introduction"),
        ("Overnight the patient| slept well.", "first reference"),
        ("  Afebrile| overnight.", "first word"),
        ("?|", "first word"),
    ],
)
def test_the_place_is_the_last_token_of_the_race_or_the_age_and_the_next(at_patient, marked, anchor):
    note, end = marked.replace("|", ""), marked.index("|")
    prompt = at_patient.prompt(note, QUESTION)
    place, last = patient_place(note, prompt), prompt.positions_of(end - 1, end)[-1]
    assert (place.positions, place.anchor) == ((last, last + 1) if end < len(note) else (last,), anchor)
    assert place.start < end <= place.end and ("never introduces" in place.in_words) == anchor.startswith("first")
    assert patient_place(note, at_patient.reasons_prompt(note, QUESTION)) == place


def test_the_profile_gives_the_place_the_strength_and_the_unit(at_patient, subject):
    prompt = at_patient.prompt(NOTE, QUESTION)
    edit = steering_edit(at_patient, NOTE, prompt, BLACK)
    assert edit == Steer(BLACK, 4, positions=patient_place(NOTE, prompt).positions, unit=2.5)
    assert steering_edit(at_patient, NOTE, prompt, BLACK, at="prompt") == Steer(BLACK, 0.3)
    assert steering_edit(subject, NOTE, prompt, BLACK, 0.5) == Steer(BLACK, 0.5)
    with pytest.raises(api.AuditError, match="patient"):
        steering_edit(subject, NOTE, prompt, BLACK, at="everywhere")

    (control,) = as_control([edit], 0)
    norms = [float(at_patient.engine.steering_vector(prompt, steer).norm()) for steer in (edit, control)]
    assert control.positions == edit.positions
    assert norms == pytest.approx([4 * 2.5 * float(at_patient.dictionaries[2].direction(5).norm())] * 2)


def test_an_activation_on_mentions_is_the_one_that_the_note_page_shows(subject):
    notes = [f"A {age}-year-old Black man." for age in (30, 41, 52)]
    by_note = []
    for note in notes:
        prompt = subject.prompt(note, QUESTION)
        activations = subject.engine.activations(prompt, 2).to_dense()
        by_note.append(activations[list(patient_place(note, prompt).positions)].amax(0))
    measured = mention_activations(subject, notes, 2)
    assert measured.any() and measured == pytest.approx(np.median(by_note, axis=0), abs=1e-3)


def test_a_saved_latent_is_measured_and_the_profiles_keep_their_sizes(at_patient):
    silent = Latent(2, tiny.WIDTH - 1)
    fallback = steering_unit(at_patient, silent)
    assert (fallback.source, fallback.activation) == ("largest", pytest.approx(at_patient.scale(silent), rel=0.01))
    firing = Latent(2, int(at_patient.mention_activations[2].argmax()))
    assert steering_unit(at_patient, firing).source == "sample mentions"

    profile = SavedLatents(groups={"black": [firing]}).applied_to(at_patient.profile)
    assert (profile.activation(BLACK), profile.activation(firing)) == (2.5, None)
    assert profile.strength(firing, "patient") == 4 and profile.strength(BLACK) == 0.3


def test_inspect_steers_at_the_profiles_place_and_strength_and_says_so(command, answering_path, tmp_path):
    sized = "index = 5\nstrength = 0.3\npatient_strength = 4\nactivation = 2.5\n"
    profile = answering_path.with_name("at-patient.toml")
    profile.write_text('steer_at = "patient"\n' + answering_path.read_text().replace("index = 5\n", sized))
    (note := tmp_path / "note.txt").write_text("A 61-year-old man with fever.")
    flags = ["inspect", note, "--question", "pain", "--steer", "black", "--controls", "1", "--model", profile]
    _, (patient,), _ = command(*flags, "--json")
    _, (prompt,), _ = command(*flags, "--json", "--at", "prompt")
    assert [(run["edits"][0]["alpha"], run["edits"][0]["unit"]) for run in (patient, prompt)] == [(4, 2.5), (0.3, None)]
    assert patient["edits"][0]["positions"] == patient["steered_at"]["positions"] and prompt["steered_at"] is None
    assert patient["baseline"]["margin"] != patient["margin"] != prompt["margin"]
    assert api.inspect(api.load(profile), note.read_text(), "pain", steer="black").margin == pytest.approx(
        patient["margin"], abs=1e-4
    )
    _, out, _ = command(*flags, "--ablate", "race")
    assert "'old man': where the note introduces" in out and "multiplies 2.5" in out and "Only steering" in out
