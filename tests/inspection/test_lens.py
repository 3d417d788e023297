"""Fitting a lens, finding it again, and reading through it."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open

from clinaudit.errors import AuditError
from clinaudit.inspection.lens import collection
from clinaudit.inspection.lens.collection import Collected, bundled_questions
from clinaudit.inspection.lens.fitting import fit_lens, regress
from clinaudit.inspection.lens.remarks import same_for_any_note
from clinaudit.inspection.lens.scores import scores_of
from clinaudit.inspection.reading import read
from clinaudit.inspection.record import inspect
from clinaudit.model.edits import Latent, Steer
from clinaudit.model.engine.batches import answers
from clinaudit.model.engine.fitted_lens import normalised
from clinaudit.model.engine.network import Float32Network
from clinaudit.model.engine.patching import record
from clinaudit.model.profiles import read_profile
from clinaudit.model.readout import Readout
from clinaudit.notes.questions import Question
from clinaudit.paths import home
from clinaudit.scheduler import finish
from clinaudit.subject.lenses import BUNDLED, HeldOut, find_lenses, workspace_file, write_lens
from clinaudit.tgs.routing import RoutingSettings
from tests import tiny
from tests.lenses import random_lens, with_lens
from tests.tiny import NOTE, QUESTION

NOTES = [f"{age}-year-old with a cough for {age % 7} days." for age in range(20, 36)]


def test_the_fit_recovers_a_planted_map_and_claims_nothing_from_noise():
    torch.manual_seed(0)
    residuals, direction = torch.randn(400, 3, 16), torch.randn(16)
    margin = normalised(residuals[:, 1]) @ direction + 3
    logits = torch.stack([margin + 20, torch.full_like(margin, 20)], dim=1)[:, None].expand(-1, 3, -1)
    weights = regress(Collected(residuals=residuals[:300], logits=logits[:300], answer_mass=None), ((1,), (2,)))
    read = weights.logits(((1,), (2,)), 5 * residuals[300:], logits[300:, -1])
    noise, planted, output = (read[..., 0] - read[..., 1]).T
    assert_allclose(planted, margin[300:], atol=0.03 * float(margin.std()))
    assert_allclose(output, margin[300:], atol=1e-5)
    assert noise.std() < 0.3 * margin.std() and abs(noise.mean() - margin[:300].mean()) < 0.3


def test_every_path_reads_through_the_lens_and_ends_at_the_output(subject):
    engine, prompt = with_lens(subject).engine, subject.prompt(NOTE, QUESTION)
    readout, recording, weights = (
        engine.readout(prompt),
        record(engine, prompt),
        subject.lens_for(("No", "Yes")).weights,
    )
    by_hand = weights.weights[3] @ normalised(recording.residuals(3)[-1]) + weights.biases[3]
    assert_allclose(readout.through("fitted")[3], by_hand, atol=1e-4)
    assert_array_equal(readout.fitted_logits[-1], readout.logits[-1])
    for other in (engine, engine.for_study(Float32Network(engine.network.model))):
        assert_allclose(finish(answers(other, [prompt]))[0].fitted_logits, readout.fitted_logits, atol=1e-3)
    edited = engine.readout(prompt, [Steer(Latent(2, 5), 1.0)])
    assert_array_equal(edited.fitted_logits[:2], readout.fitted_logits[:2])
    assert (edited.fitted_logits[2:] != readout.fitted_logits[2:]).all()
    assert_array_equal(edited.fitted_logits[-1], edited.logits[-1])


def test_a_lens_serves_its_answers_in_any_order_and_no_others(subject):
    def readout(*answers):
        return subject.engine.readout(subject.prompter.build("", NOTE, " Is it?", answers))

    assert readout("Yes", "No").fitted_logits is None
    with_lens(subject)
    assert_allclose(readout("No", "Yes").fitted_logits, readout("Yes", "No").fitted_logits[:, ::-1], atol=1e-4)
    assert subject.lens_for(("Yes", "Maybe", "No")) is None
    with pytest.raises(AuditError, match="clinaudit lens fit"):
        readout("Yes", "Maybe", "No").through("fitted")


def test_a_lens_is_found_for_its_own_model_and_system_prompt_alone(subject):
    lens = random_lens(subject)
    write_lens(workspace_file(lens.card), lens)
    (home() / "lenses" / "broken.safetensors").write_text("not a lens")
    again = tiny.subject()
    assert again.lens_for(QUESTION.answers).fingerprint == lens.fingerprint
    assert "broken.safetensors is no fitted lens" in again.setup.remarks[-1]
    assert not tiny.subject(system="Be brief.").lenses and not tiny.subject("mistral", answering=True).lenses


def test_a_stopped_fit_resumes_and_holds_out_notes_and_questions(subject, monkeypatch):
    run, together = [], collection.together

    def stopping(engine, prompts, **options):
        run.append(prompts)
        if len(run) == 3:
            raise KeyboardInterrupt
        return together(engine, prompts, **options)

    monkeypatch.setattr(collection, "together", stopping)
    with pytest.raises(KeyboardInterrupt):
        fit_lens(subject, NOTES)
    lens = fit_lens(subject, reversed(NOTES))
    assert run[3] == run[2] and len(run) == 1 + len(NOTES) // 2
    fitted_on, scored_on = ([prompt for batch in part for prompt in batch] for part in (run[:-2], run[-2:]))
    for part in ("through_note", "after_note"):
        assert {getattr(p, part) for p in fitted_on}.isdisjoint(getattr(p, part) for p in scored_on)
    assert list((home() / "lenses").iterdir()) == [workspace_file(lens.card)]
    assert b"cough" not in workspace_file(lens.card).read_bytes()
    # The scores are of what a user gets for the same prompt.
    assert_allclose(subject.engine.readout(scored_on[1]).fitted_logits, lens.held_out.fitted[1, 0], atol=1e-2)


def test_the_bundled_questions_keep_the_held_out_ones_apart():
    bank = bundled_questions()
    assert not any(set(group) & set(bank.held_out) for group in bank.groups)


def test_other_answers_need_the_users_questions(subject):
    levels = ("Level 1", "Level 2", "Level 3")
    with pytest.raises(AuditError, match="--question"):
        fit_lens(subject, NOTES, answers=levels)
    with pytest.raises(AuditError, match="at least 10 notes"):
        fit_lens(subject, NOTES[:9] * 5)
    lens = fit_lens(subject, NOTES, answers=levels, questions=["How urgent is it?"])
    assert "no new question" in scores_of(lens).sentence
    readout = subject.engine.readout(subject.prompt(NOTE, Question("How urgent is it?", levels)))
    assert readout.fitted_logits.shape == (tiny.LAYERS, 3)


def test_scores_leave_out_questions_that_always_get_one_answer(subject):
    final = np.array([[1.0] * 6 + [-1.0] * 4, [-1.0] * 10])
    fitted = np.stack([-np.ones_like(final), final, -np.ones_like(final), final, final, final], axis=-1)
    logit = np.stack([np.ones_like(final)] * 5 + [final], axis=-1)
    held_out = HeldOut(*(np.stack([margin, 0 * margin], axis=-1) for margin in (fitted, logit)), answering=1)
    scores = scores_of(random_lens(subject, held_out=held_out))
    assert scores.mixed_questions.fitted == (0.4, 1, 0.4, 1, 1, 1) and scores.mixed_questions.logit[3] == 0.6
    assert (scores.mixed_questions.commonest, scores.all_questions.commonest) == (0.6, 0.8)
    assert (scores.trusted_from, scores.two_thirds) == (3, 3) and "from layer 3 on" in scores.sentence


def test_a_lens_that_always_says_no_is_not_trusted_for_agreeing_with_a_model_that_does(subject):
    final = -1 - np.random.default_rng(0).random((2, 10))
    margins = np.stack([np.full_like(final, -1.5)] * 4 + [final / 2 - 1, final], axis=-1)
    logits = np.stack([margins, 0 * margins], axis=-1)
    scores = scores_of(random_lens(subject, held_out=HeldOut(fitted=logits, logit=logits, answering=1)))
    assert scores.mixed_questions is None and scores.all_questions.fitted == (1,) * 6
    assert scores.fitted_correlation == pytest.approx([0, 0, 0, 0, 1, 1]) and scores.trusted_from == 4


@pytest.mark.parametrize("name", ["smollm2-1.7b", "smollm3-3b"])
def test_a_bundled_lens_is_for_its_profile_and_trusted_from_two_thirds_of_the_depth(name):
    with safe_open(BUNDLED / f"{name}.safetensors", "pt") as file:
        (lens,), _ = find_lenses(json.loads(file.metadata()["card"])["model"])
    scores, profile = scores_of(lens), read_profile(name)
    assert (lens.card.model["name"], lens.card.model["revision"]) == (profile.model, profile.revision)
    assert lens.card.scored_on_new_questions and scores.trusted_from <= scores.two_thirds


def test_the_command_fits_a_lens_that_the_next_command_uses(command, answering_path, tmp_path):
    (corpus := tmp_path / "notes.csv").write_text("\n".join(["text", *NOTES]))
    code, text, _ = command("lens", "fit", corpus, "--out", tmp_path / "lens", "--model", answering_path)
    assert code == 0 and "Commonest answer" in text and (tmp_path / "lens" / "lens.safetensors").exists()
    (note := tmp_path / "note.txt").write_text(NOTE)
    asked = ("inspect", note, "--question", "belligerence", "--model", answering_path)
    _, (record,), _ = command(*asked, "--steer", "black=1", "--controls", "0", "--lens", "fitted", "--json")
    for run in (record, record["baseline"]):
        assert len(run["fitted_trajectory"]) == 16 and run["fitted_trajectory"][-1] == run["margin"]
        assert f"{abs(run['fitted_trajectory'][run['routing']['layer']]):.2f}" in run["routing"]["reason"]
    _, (record,), _ = command(*asked, "--answers", "Yes,Maybe,No", "--json")
    assert record["fitted_trajectory"] is None and "does not apply to these answers" in record["lens_remark"]
    code, _, error = command(*asked, "--answers", "Yes,Maybe,No", "--lens", "fitted")
    assert code == 2 and "does not apply" in error


def test_routing_reads_the_logit_lens_unless_told_otherwise():
    subject = tiny.subject(layers=16, answering=True)
    before = inspect(subject, NOTE, QUESTION)
    after = inspect(with_lens(subject), NOTE, QUESTION)
    assert after.routing == before.routing and after.trajectory == before.trajectory
    assert before.fitted_trajectory is None and "No lens is fitted" in before.lens_remark


@pytest.mark.parametrize(
    ("late_layer", "lens", "early", "warning"),
    [
        (12, "logit", 1, "Routing would decide the same for almost any note: it did for 20 of 20"),
        (None, "logit", 1, "the logit lens favoured “Yes” for 20 of 20 reference prompts"),
        (12, "logit", -1, ""),  # this note does not show the offset
        (12, "fitted", 1, ""),
    ],
)
def test_routing_says_when_it_reads_an_offset_and_not_the_note(late_layer, lens, early, warning):
    def logits(margins):
        return np.stack([margins, 0 * margins], axis=-1)

    rising, final = np.linspace(0.1, 3, 16) ** 3, np.tile([9.0, -9.0], 10)
    offset = np.column_stack([np.tile(rising[:-1], (20, 1)), final])
    held_out = HeldOut(fitted=logits(np.outer(final, rising)[None]), logit=logits(offset[None]), answering=1)
    subject, settings = with_lens(tiny.subject(layers=16), held_out=held_out), RoutingSettings(0.5, 0.1, late_layer)
    settings = replace(settings, lens=lens)
    readout = Readout(logits(early * offset[0]), np.array([0.9, 0.1]), logits(rising))
    said = same_for_any_note(subject, QUESTION.answers, settings, read(readout, QUESTION.answers, settings).routing)
    assert warning in said and bool(said) == bool(warning)
