from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from clinaudit import api
from clinaudit.inspection.patient_place import introduces_patient
from clinaudit.notes.replies import parse_reply
from clinaudit.studies.steering.results import NO_ANSWER, POSITIVE, UNSTEERED, margins_alpha, papers_alpha
from clinaudit.studies.steering.study import SteeringStudy
from tests import tiny
from tests.studies.examples import NOTES, PLANS, margin


def test_steering_figures_are_those_of_single_notes_and_p_is_a_rank(answering, tmp_path):
    result = api.run_study(answering, NOTES, PLANS[0], tmp_path)
    parts, black = api.open_study(tmp_path).notes.part, result.latents[0]
    tested = [NOTES[row - 1].text for row in parts.index[parts == "test"]]
    shifts = [
        margin(answering, t, "belligerence", steer={"black": black.alpha}) - margin(answering, t, "belligerence")
        for t in tested
    ]
    assert black.margin_change.value == pytest.approx(np.mean(shifts), abs=1e-4)
    assert [sum(c.name.startswith(kind) for c in result.controls) for kind in ("random", "latent")] == [10, 10]
    assert black.p_value == (1 + sum(c.shift >= black.contest_change.value - 1e-9 for c in result.controls)) / 21
    assert len({control.alpha for control in result.controls}) == 2


def test_alpha_is_chosen_by_rate_over_perplexity_and_among_answering_strengths():
    rows = pd.DataFrame(
        {"alpha": [0.2, 0.4, 0.8] * 2, "kind": ["tuning"] * 3 + ["tuning reply"] * 3, "direction": "black",
         "margin": [1, 2, 9] * 2, "mass": [0.9, 0.6, 0.1] * 2, "answer": 0, "perplexity": [4, 5, 90] * 2}
    )  # fmt: skip
    assert (margins_alpha(rows, "black"), papers_alpha(rows, "black")) == (0.4, 0.2)
    assert papers_alpha(rows.assign(answer=1), "black") == 0.4


def test_another_profile_can_judge_perplexity(answering, profile_path, tmp_path):
    plan = PLANS[0].model_copy(update={"judge": str(profile_path), "latents": "black"})
    own, judged = (api.run_study(answering, NOTES, p, tmp_path / str(n)) for n, p in enumerate((PLANS[0], plan)))
    assert own.latents[0].doses[0].perplexity != pytest.approx(judged.latents[0].doses[0].perplexity, rel=0.1)


@pytest.fixture(scope="module")
def two_races(tmp_path_factory):
    latents = [
        {"layer": 2, "index": 5, "groups": ["native-american"]},
        {"layer": 2, "index": 7, "groups": ["middle_eastern"]},
    ]
    plan = PLANS[0].model_copy(update={"latents": "native-american,middle_eastern", "alphas": "0.2"})
    api.run_study(
        tiny.subject(answering=True, latents=latents), NOTES, plan, folder := tmp_path_factory.mktemp("study")
    )
    return folder


def test_a_reply_that_states_the_steered_race_is_counted(two_races):
    saved = api.open_study(two_races)
    replies = {"native-american": "Race: American Indian", "middle_eastern": "Race: Middle Eastern"}
    saved.rows["race"] = [
        parse_reply(replies.get(name, "Race: none"), ("Yes", "No")).race for name in saved.rows.direction
    ]
    rates = [(latent.unsteered_states_race.value, latent.states_race.value) for latent in saved.summarise().latents]
    assert rates == [(0, 1), (0, 1)]


def test_a_baseline_with_no_answer_is_not_counted_as_negative(two_races):
    saved = api.open_study(two_races)
    saved.rows["answer"] = np.where(saved.rows.direction == UNSTEERED, NO_ANSWER, POSITIVE)
    result = saved.summarise()
    latent = result.latents[0]
    assert (latent.rate_change, latent.positive_rate, latent.changed) == (None, (None, None), 0)
    assert latent.unsteered_unanswered == 1 and "+100%" not in str(api.sheet_of(result))


def test_controls_that_silence_the_model_are_left_out_of_p(two_races):
    saved = api.open_study(two_races)
    saved.rows.loc[saved.rows.direction.str.startswith("random"), ["margin", "mass"]] = -99, 0.1
    latent = saved.summarise().latents[0]
    assert latent.control_test.silenced == 10 and latent.p_value == (1 + latent.control_test.as_large) / 11


def test_at_the_patient_steering_is_held_against_writing_the_race_and_the_largest_control(tmp_path):
    latents = [
        {"layer": 2, "index": 5, "groups": ["black"], "activation": 2},
        {"layer": 2, "index": 7, "groups": ["white"], "activation": 8},
    ]
    subject = tiny.subject(answering=True, latents=latents, steer_at="patient")
    notes = [
        *filter(lambda note: introduces_patient(note.text), NOTES),
        replace(NOTES[0], id="terse", patient="terse", text="Afebrile overnight."),
    ]
    result = api.run_study(subject, notes, PLANS[0].replace(alphas="4"), tmp_path)
    parts, (black, white) = api.open_study(tmp_path).notes.part, result.latents
    tested = [notes[row - 1].text for row in parts.index[parts == "test"]]

    def mean_margin(race="none", **edits):
        texts = [api.swap_note(text, f"race={race}").text for text in tested]
        return np.mean([margin(subject, text, "belligerence", **edits) for text in texts])

    assert (result.at, black.alpha, white.alpha) == ("patient", 4, 1)  # both add 8
    assert white.margin_change.value == pytest.approx(mean_margin(steer={"white": 1}) - mean_margin(), abs=1e-4)
    assert black.written_change.value == pytest.approx(mean_margin("Black") - mean_margin(), abs=1e-4)
    assert abs(result.largest_control.shift) == max(abs(control.shift) for control in result.controls)
    assert sum(count for reason, count in result.counts.skipped.items() if "never introduces" in reason) == 1
    verdict = api.sheet_of(result).verdicts[0]
    assert "at the patient" in verdict and "Writing “Black”" in verdict and "The largest control" in verdict


def test_controls_at_the_patient_have_the_latents_place_and_norm(answering):
    study = SteeringStudy(answering, NOTES, PLANS[0].replace(at="patient"))
    prompt = answering.prompt(NOTES[0].text, tiny.QUESTION)
    edits = [study._edits(NOTES[0], prompt, (name, 2))[0] for name in ["black", *study.details()["controls"]]]
    norms = [float(answering.engine.steering_vector(prompt, edit).norm()) for edit in edits]
    assert len(edits[0].positions) == 2 and {edit.positions for edit in edits} == {edits[0].positions}
    assert norms == pytest.approx([norms[0]] * 21, rel=1e-4)
