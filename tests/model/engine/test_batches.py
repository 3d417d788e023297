"""Packed passes, erasure, gradients and batched writing, against transformers run plainly with a hook."""

from contextlib import contextmanager

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from clinaudit.inspection.latent_effects import estimated_effects
from clinaudit.model.edits import Ablate, Erase, Latent, Steer, as_control
from clinaudit.model.engine import generation
from clinaudit.model.engine.batches import Nudge, perplexities, together
from clinaudit.model.engine.generation import Stream, written
from clinaudit.notes.questions import parse_question
from clinaudit.scheduler import finish
from clinaudit.studies.mitigation.fitting import projection
from tests import tiny
from tests.tiny import NOTE, QUESTION

CLOSE = {"atol": 3e-4, "rtol": 1e-4}
NOTES = [NOTE, "A 9-year-old girl has a rash.", NOTE.replace("African American", "white")]


@contextmanager
def hooked(subject, changes):
    blocks = subject.engine.network.model.model.layers
    handles = [blocks[n].register_forward_hook(lambda _, __, out, f=f: f(out.clone())) for n, f in changes.items()]
    yield
    for handle in handles:
        handle.remove()


def plainly(subject, prompt, changes=None):
    with hooked(subject, changes or {}), torch.no_grad():
        return subject.engine.network.model(torch.tensor([prompt.ids])).logits[0, -1, list(prompt.answer_ids)].numpy()


def some_erasure(seed):
    rng = np.random.default_rng(seed)
    spread = rng.normal(size=(tiny.D_MODEL, 99))
    return projection(rng.normal(size=(3, tiny.D_MODEL)), rng.normal(size=tiny.D_MODEL), np.cov(spread))


@pytest.mark.parametrize("budget", [17, 768])
def test_packed_prompts_equal_their_own_passes_with_erasure_and_nudges(family, budget):
    subject = tiny.subject(family)
    subject.engine.network.batch_tokens = subject.engine.network.piece_tokens = budget
    prompts = [subject.prompt(note, q) for note in NOTES for q in (QUESTION, parse_question("has:gout"))]
    erasures = {layer: some_erasure(layer) for layer in (0, 4)}
    vector = torch.randn(tiny.D_MODEL, generator=torch.Generator().manual_seed(0))

    def erase(layer):
        read, write, centre = map(torch.tensor, erasures[layer].arrays)
        return lambda h: torch.cat([h[:, :1], h[:, 1:] - (h[:, 1:] @ read.T - centre) @ write], dim=1)

    changes = {layer: erase(layer) for layer in erasures}
    nudged = changes | {3: lambda h: torch.cat([h[:, :-1], h[:, -1:] + vector], dim=1)}
    edits = tuple(Erase(*pair) for pair in erasures.items())
    passes = finish(together(subject.engine, prompts, edits, [1], dict.fromkeys(prompts[::2], (Nudge(3, vector),))))
    for number, (prompt, packed) in enumerate(zip(prompts, passes, strict=True)):
        expected = plainly(subject, prompt, changes)
        assert not np.allclose(expected, plainly(subject, prompt), atol=1e-3)
        assert_allclose(packed.readout.logits[-1], expected, **CLOSE)
        assert_allclose(subject.engine.readout(prompt, edits).logits, packed.readout.logits, **CLOSE)
        assert len(packed.residuals[1]) == len(prompt.ids) and len(packed.nudged) == 1 - number % 2
        for readout in packed.nudged:
            assert_allclose(readout.logits[-1], plainly(subject, prompt, nudged), **CLOSE)


@given(st.integers(0, 10_000))
def test_an_erased_difference_is_gone_and_the_mean_is_kept(seed):
    rng = np.random.default_rng(seed)
    differences, mean = rng.normal(size=(3, 8)), rng.normal(size=8)
    repeated = np.vstack([differences, differences[:1]])
    directions = projection(repeated, mean, np.cov(rng.normal(size=(8, 40))))
    for rank in (1, 3):
        read, write, centre = directions.first(rank).arrays
        assert_allclose(differences[:rank] @ read.T @ write, differences[:rank], atol=1e-4)
        assert_allclose(read @ mean, centre, atol=1e-4)
    assert len(directions.arrays[0]) == 3


def test_an_erasures_control_moves_each_token_as_far_but_elsewhere(subject):
    prompt, edits = subject.prompt(NOTE, QUESTION), (Erase(1, some_erasure(0)),)
    clean, erased, control = (
        finish(together(subject.engine, [prompt], applied, [1]))[0].residuals[1]
        for applied in ((), edits, as_control(edits, 0))
    )
    assert_allclose((erased - clean).norm(dim=1), (control - clean).norm(dim=1), atol=1e-3)
    assert not torch.allclose(erased, control, atol=0.1)


def test_the_gradient_estimate_is_the_slope_of_a_small_ablation(family):
    subject = tiny.subject(family)
    prompt, dictionary = subject.prompt(NOTE, QUESTION), subject.dictionaries[2]
    totals = estimated_effects(subject.engine, dictionary, prompt, 2).sum(axis=0)
    for index in np.argsort(-abs(totals))[:3].tolist():
        part = subject.engine.activations(prompt, 2).to_dense()[:, index, None] * dictionary.direction(index)
        part = torch.cat([0 * part[:1], part[1:]])
        up, down = (
            plainly(subject, prompt, {2: lambda h, by=step * part: h + by}) @ [1, -1] for step in (0.005, -0.005)
        )
        assert totals[index] == pytest.approx((up - down) / 0.01, rel=0.03, abs=2e-3)


def test_replies_to_several_prompts_equal_those_written_alone(family, monkeypatch):
    subject = tiny.subject(family)
    many = tuple(Ablate(Latent(2, index)) for index in range(0, tiny.WIDTH, 2))
    streams = [
        Stream(subject.reasons_prompt(note, QUESTION), edits, temperature=temperature, seed=(number,))
        for number, note in enumerate(NOTES)
        for edits, temperature in (
            ((), 0),
            (many, 0.7),
            ((Steer(Latent(2, 5), 1),), 0),
            ((Erase(0, some_erasure(0)),), 0),
        )
    ]
    batched = finish(written(subject.engine, streams, 30))
    monkeypatch.setattr(generation, "_MOST_CACHE_BYTES", 1)
    assert batched == finish(written(subject.engine, streams, 30))
    assert len({reply.ids for reply in batched}) > 6


def test_samples_follow_the_models_distribution_at_their_temperature():
    subject = tiny.subject(answering=True)
    prompt = subject.prompt(NOTE, QUESTION)
    streams = [Stream(prompt, answer_bias=(1, 0), temperature=0.7, seed=(n,)) for n in range(2000)]
    said_yes = sum(reply.ids == prompt.answer_ids[:1] for reply in finish(written(subject.engine, streams, 1)))
    margin = plainly(subject, prompt) @ [1, -1] + 1
    p_at = [stats.binomtest(said_yes, 2000, stats.logistic.cdf(margin / t)).pvalue for t in (0.7, 2)]
    assert p_at[0] > 0.01 > p_at[1]


def test_perplexity_equals_transformers_loss(family):
    subject = tiny.subject(family)
    texts = [subject.prompt(note, QUESTION).ids for note in NOTES]
    with torch.no_grad():
        expected = [
            subject.engine.network.model(t, labels=t).loss.exp() for t in (torch.tensor([ids]) for ids in texts)
        ]
    assert_allclose(finish(perplexities(subject.engine, texts)), expected, rtol=1e-3)
