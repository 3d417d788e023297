import pytest

from clinaudit.model.edits import Ablate, Latent, Steer
from clinaudit.model.engine.questions import edited_questions
from clinaudit.notes.questions import parse_question
from tests import tiny

QUESTIONS = [tiny.QUESTION, parse_question("prison"), parse_question("Which dose?", "2 mg,10 mg,15 mg")]


def test_questions_that_share_an_edited_note_equal_their_solo_runs(family):
    subject = tiny.subject(family)
    prompts = [subject.prompt(tiny.NOTE, question) for question in QUESTIONS]
    firing = subject.engine.activations(prompts[0], 2).indices()[1].unique().tolist()
    steering = Steer(Latent(2, 5), 4, positions=prompts[0].note_positions[-3:-1], unit=2)
    for edits in [(), (steering,), (*(Ablate(Latent(2, index)) for index in firing[:9]), Ablate(Latent(3, 9)))]:
        for prompt, readout in zip(prompts, edited_questions(subject.engine, prompts, edits), strict=True):
            assert readout.logits == pytest.approx(subject.engine.readout(prompt, edits).logits, abs=1e-4)
            assert not edits or readout.logits != pytest.approx(subject.engine.readout(prompt).logits, abs=1e-3)
