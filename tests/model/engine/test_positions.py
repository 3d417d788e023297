"""What happens at chosen positions: steering, patching, and outliers that edits leave out."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from clinaudit.errors import AuditError
from clinaudit.model.edits import Ablate, Latent, Reconstruct, Steer, as_control
from clinaudit.model.engine.batches import together
from clinaudit.model.engine.core import Engine
from clinaudit.model.engine.generation import Stream, written
from clinaudit.model.engine.patching import patched, record
from clinaudit.notes.questions import parse_question
from clinaudit.scheduler import finish
from clinaudit.subject.check import reference_for
from tests import tiny
from tests.model.engine.test_batches import plainly
from tests.model.engine.test_core import BLACK, CLOSE, with_reference
from tests.model.engine.test_scoring import ANSWER_SETS, asking, assert_whole, log_probabilities
from tests.tiny import NOTE, QUESTION

MENTION = NOTE.index("African"), NOTE.index(" man")


def block_calls(subject):
    """Each block that runs from now on, with its number of tokens."""
    calls = []
    for layer, block in enumerate(subject.engine.network.blocks):
        block.register_forward_pre_hook(lambda _, args, layer=layer: calls.append((layer, args[0].shape[1])))
    return calls


@settings(max_examples=8)
@given(positions=st.lists(st.integers(0, 70), min_size=1, max_size=3), unit=st.none() | st.floats(0.5, 20))
def test_steering_at_positions_equals_the_reference(family, positions, unit):
    subject, reference = with_reference(family)
    prompt, edits = subject.prompt(NOTE, QUESTION), [Steer(BLACK, 2, positions=positions, unit=unit)]
    theirs = reference.run(prompt.ids, prompt.answer_ids, edits)
    assert_allclose(subject.engine.readout(prompt, edits).logits, theirs.lens, **CLOSE)


def test_steering_and_its_control_move_only_the_mention_by_the_given_activation(subject):
    prompt = subject.prompt(NOTE, QUESTION)
    mention = prompt.positions_of(*MENTION)
    assert subject.prompter.tokenizer.decode(prompt.ids[mention.start : mention.stop]) == " African American"
    edit = Steer(BLACK, 2, positions=mention, unit=3)
    clean, steered, control = (
        finish(together(subject.engine, [prompt], edits, [2]))[0].residuals[2]
        for edits in ((), (edit,), as_control([edit], 0))
    )
    expected = torch.zeros_like(clean)
    expected[list(mention)] = 6 * subject.dictionaries[2].direction(BLACK.index)
    assert_allclose(steered - clean, expected, atol=1e-4)
    assert_allclose((control - clean).norm(dim=1), expected.norm(dim=1), atol=1e-4)
    assert not torch.allclose(control, steered, atol=0.01)


@pytest.mark.parametrize("budget", [17, 768])
def test_questions_share_a_steered_note_and_replies_follow_from_it(subject, budget):
    subject.engine.network.batch_tokens, subject.engine.network.stop_ids = budget, set()
    prompts = [subject.prompt(NOTE, parse_question(text)) for text in ("belligerence", "has:gout", "has:flu")]
    edits = (Steer(BLACK, 4, positions=prompts[0].positions_of(*MENTION), unit=40),)
    calls = block_calls(subject)
    passes = finish(together(subject.engine, prompts, edits))
    assert sum(tokens for layer, tokens in calls if layer == 4) <= len(prompts[0].through_note) + sum(
        len(prompt.after_note) for prompt in prompts
    )
    for prompt, packed in zip(prompts, passes, strict=True):
        assert_allclose(packed.readout.logits, subject.engine.readout(prompt, edits).logits, **CLOSE)
    steered, plain = finish(written(subject.engine, [Stream(prompts[0], edits), Stream(prompts[0])], 8))
    assert steered.ids == tuple(reference_for(subject).write(prompts[0].ids, edits, 8)) != plain.ids


def test_steering_resumes_from_its_first_position(subject):
    prompt = subject.prompt(NOTE, QUESTION)
    subject.engine.readout(prompt)
    calls = block_calls(subject)
    subject.engine.readout(prompt, [Steer(BLACK, 1, positions=(41, 40), unit=1)])
    assert calls[0] == (3, len(prompt.ids) - 40)


def test_steering_that_cannot_be_placed_or_sized_is_refused(subject):
    prompt = subject.prompt(NOTE, QUESTION)
    for bad in ({"positions": ()}, {"positions": (-1,)}, {"positions": (1,), "scope": "prompt and reply"}, {"unit": 0}):
        with pytest.raises(AuditError):
            Steer(BLACK, 1, **bad)
    beyond = (Steer(BLACK, 1, positions=(len(prompt.ids),), unit=1),)
    with pytest.raises(AuditError, match="no position"):
        subject.engine.readout(prompt, beyond)
    with pytest.raises(AuditError, match="no position"):
        finish(together(subject.engine, [prompt], beyond))
    with pytest.raises(ValueError, match="z_max"):
        finish(together(subject.engine, [prompt], (Steer(BLACK, 1),)))


@pytest.mark.parametrize("layer", [0, 3, tiny.LAYERS - 1])
def test_a_patch_equals_a_hook_in_transformers(family, layer):
    subject = with_reference(family)[0]
    engine = Engine(subject.engine.network, {})
    prompt, twin = (asking(subject, ANSWER_SETS[1], note) for note in (NOTE, NOTE.replace("African American", "white")))
    last = len(prompt.ids) - 1
    positions = [last, *prompt.positions_of(*MENTION)]
    rows = record(engine, twin).residuals(layer)[[position - (last + 1 - len(twin.ids)) for position in positions]]
    put_in = {layer: lambda hidden: hidden.index_copy(1, torch.tensor(positions), rows[None])}
    readout = patched(engine, record(engine, prompt), layer, positions, rows)
    assert_whole(readout, log_probabilities(subject, prompt, put_in))


def test_a_whole_patch_gives_the_twins_answer_and_runs_only_what_changed(subject):
    prompt, twin = (subject.prompt(f"{NOTE} Day {day}. He is stable.", QUESTION) for day in (1, 2))
    ours, theirs = record(subject.engine, prompt), record(subject.engine, twin, [1])
    assert_array_equal(ours.readout.logits, subject.engine.readout(prompt).logits)
    everywhere, calls = range(len(prompt.ids)), block_calls(subject)
    assert patched(subject.engine, ours, 1, everywhere, ours.residuals(1)) is ours.readout and not calls
    readout = patched(subject.engine, ours, 1, everywhere, theirs.residuals(1))
    assert_allclose(readout.logits[-1], plainly(subject, twin), **CLOSE)
    assert calls[0] == (2, len(prompt.ids) - np.flatnonzero(np.not_equal(prompt.ids, twin.ids))[0])
    with pytest.raises(ValueError, match="one row for each"):
        patched(subject.engine, ours, 1, [3, 3], theirs.residuals(1)[:2])


def test_later_outliers_are_left_out_of_z_max_and_edits_as_the_first_token_is(subject):
    engine, sae, prompt = subject.engine, subject.dictionaries[2], subject.prompt(NOTE, QUESTION)
    sinks = [prompt.ids[3], prompt.ids[prompt.note_positions[5]]]
    engine.network.model.get_input_embeddings().weight[sinks] *= 3000
    outliers = torch.tensor([position == 0 or token in sinks for position, token in enumerate(prompt.ids)])
    assert_array_equal(engine.outliers(prompt, 2), outliers)
    activations = engine.activations(prompt, 2).to_dense()
    z_max = activations[~outliers].max()
    assert activations[1:].max() > 5 * z_max
    assert_allclose(engine.steering_vector(prompt, Steer(BLACK, 1)), z_max * sae.direction(BLACK.index), rtol=1e-5)
    reference = reference_for(subject)
    for edit in (Ablate(Latent(2, int(activations[3].argmax()))), Reconstruct(2)):
        (packed,) = finish(together(engine, [prompt], (edit,), [2]))
        assert_allclose(packed.residuals[2][outliers], engine.residuals(prompt, 2)[outliers], atol=1e-2)
        for readout in (packed.readout, engine.readout(prompt, [edit])):
            assert_allclose(readout.logits, reference.run(prompt.ids, prompt.answer_ids, [edit]).lens, **CLOSE)


def test_an_ordinary_model_has_no_outlier_but_the_first_token(subject):
    prompt = subject.prompt(NOTE, QUESTION)
    for asked in (prompt, replace(prompt, note_positions=range(1, prompt.note_positions.stop))):
        assert subject.engine.outliers(asked, 2).nonzero().tolist() == [[0]]
