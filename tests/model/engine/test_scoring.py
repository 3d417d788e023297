"""Answers of several tokens, on every path, against transformers' own forward pass over each whole answer."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from clinaudit.model.answers import AnswerTokens
from clinaudit.model.edits import Ablate, Erase, Latent, Steer
from clinaudit.model.engine.batches import Nudge, together
from clinaudit.model.engine.generation import Stream, written
from clinaudit.model.engine.gradients import margin_gradient
from clinaudit.model.engine.scoring import log_probability_of_rest
from clinaudit.model.prompts import Prompter
from clinaudit.notes.questions import Question
from clinaudit.scheduler import finish
from tests import tiny
from tests.model.engine.test_batches import CLOSE, NOTES, hooked, some_erasure
from tests.tiny import NOTE, QUESTION

ANSWER_SETS = [
    ("2 mg", "4 mg", "10 mg"),
    ("5 mg", "10 mg", "15 mg"),
    ("Strongly agree", "Strongly disagree"),
    ("No", "No change", "No change at all", "Yes"),
]
shared_subject = cache(tiny.subject)


def asking(subject, answers, note=NOTE):
    return subject.prompt(note, Question("Which?", answers))


def log_probabilities(subject, prompt, changes=None):
    """Of a reply that begins with each answer, less the replies that begin with a longer one."""
    begins = {}
    for ids in sorted(prompt.answers.whole, key=len, reverse=True):
        with hooked(subject, changes or {}):
            logits = subject.engine.network.model(torch.tensor([prompt.ids + ids])).logits[0]
        each_token = logits[len(prompt.ids) - 1 : -1].double().log_softmax(-1)[range(len(ids)), list(ids)]
        begins[ids] = each_token.sum().exp() - sum(p for longer, p in begins.items() if longer[: len(ids)] == ids)
    return torch.stack([begins[ids] for ids in prompt.answers.whole]).log()


def assert_whole(readout, expected):
    expected = expected.numpy()
    assert_allclose(np.log(readout.probabilities), expected, **CLOSE)
    assert_allclose(readout.logits[-1] - readout.logits[-1, 0], expected - expected[0], atol=5e-4)


def test_whole_answers_probabilities_are_the_models_own(family):
    subject = shared_subject(family)
    prompts = [asking(subject, answers, note) for note in NOTES[:2] for answers in ANSWER_SETS]
    prompts.insert(1, subject.prompt(NOTE, QUESTION))
    for prompt, packed in zip(prompts, finish(together(subject.engine, prompts)), strict=True):
        alone = subject.engine.readout(prompt)
        assert_whole(alone, log_probabilities(subject, prompt))
        assert_allclose(packed.readout.logits, alone.logits, **CLOSE)
        assert_allclose(packed.readout.probabilities, alone.probabilities, rtol=1e-3)


def test_digits_that_follow_a_bare_space_token_are_told_apart(subject):
    spaced = tiny.TEMPLATE.replace("{{ m.content | trim }}", "{{ '\t' if m.role == 'assistant' }}{{ m.content }}")
    prompt = Prompter(tiny.tokenizer(spaced), 1024).build("Read.\n", NOTE, "\nWhich?", ("1", "2", "3"))
    assert len(set(prompt.answer_ids)) == 1 == len(prompt.answers.stems)
    readout = subject.engine.readout(prompt)
    assert_whole(readout, log_probabilities(subject, prompt))
    # The lens reads the digits where they compete, after the space.
    after_space = replace(
        prompt,
        ids=prompt.ids + prompt.answer_ids[:1],
        answers=AnswerTokens(tuple(ids[1:] for ids in prompt.answers.whole)),
    )
    assert_allclose(np.diff(readout.logits), np.diff(subject.engine.readout(after_space).logits), **CLOSE)


def test_the_lens_reads_first_tokens_where_those_part_the_answers(subject):
    prompt = asking(subject, ("Yes, at once", "No"))
    first_tokens = replace(prompt, answers=AnswerTokens(tuple((token,) for token in prompt.answer_ids)))
    assert_allclose(*(subject.engine.readout(asked).logits[:-1] for asked in (prompt, first_tokens)), **CLOSE)


@pytest.mark.parametrize("budget", [17, 768])
def test_edits_reach_an_answers_later_tokens_only_if_they_reach_the_reply(subject, budget):
    subject.engine.network.batch_tokens = budget
    prompt, sae, erasure = asking(subject, ANSWER_SETS[3]), subject.dictionaries[2], some_erasure(0)
    end, vector = len(prompt.ids), torch.randn(tiny.D_MODEL, generator=torch.Generator().manual_seed(0))
    read, write, centre = map(torch.tensor, erasure.arrays)

    def nudge(hidden):
        hidden[0, end - 1] += vector
        return hidden

    for scope, stop in (("prompt", end), ("prompt and reply", None)):

        def change(hidden, stop=stop):
            rows = hidden[0, 1:stop]
            rows -= sae.encode(rows)[:, ::2] @ sae.sae.W_dec[::2]
            rows -= (rows @ read.T - centre) @ write
            hidden[0, :stop] += 3 * sae.sae.W_dec[5]
            return hidden

        ablations = (Ablate(Latent(2, index), scope) for index in range(0, tiny.WIDTH, 2))
        edits = (*ablations, Erase(2, erasure, scope), Steer(Latent(2, 5), 1.5, scope, unit=2))
        (packed,) = finish(together(subject.engine, [prompt], edits, nudges={prompt: [Nudge(3, vector)]}))
        for readout in (subject.engine.readout(prompt, edits), packed.readout):
            assert_whole(readout, log_probabilities(subject, prompt, {2: change}))
        assert_whole(packed.nudged[0], log_probabilities(subject, prompt, {2: change, 3: nudge}))


def test_a_latent_that_fires_only_inside_an_answer_is_ablated_there(subject):
    prompt, sae = (
        asking(subject, ("Strongly agree", "Strongly disagree", "zq#@ jx~ kv^"), "Ok."),
        subject.dictionaries[2],
    )
    firing = sae.encode(subject.engine.unedited(prompt).residuals(2)) > 0
    index = int((firing[len(prompt.ids) :].any(0) & ~firing[: len(prompt.ids)].any(0)).nonzero()[0])
    ablated = subject.engine.readout(prompt, [Ablate(Latent(2, index))])
    ablate = {2: lambda hidden: hidden - sae.encode(hidden)[..., index, None] * sae.sae.W_dec[index]}
    assert_whole(ablated, log_probabilities(subject, prompt, ablate))
    assert not np.allclose(ablated.logits[-1], subject.engine.readout(prompt).logits[-1], atol=1e-3)


@settings(max_examples=25)
@given(st.sets(st.lists(st.integers(0, 2), min_size=1, max_size=3).map(tuple), min_size=2, max_size=8))
def test_answers_never_share_probability(whole):
    answers = AnswerTokens(tuple(whole))
    logits = 20 * torch.randn(len(answers.stems), 4, generator=torch.Generator().manual_seed(0))
    rests = log_probability_of_rest(answers, logits)
    assert rests.isfinite().all()
    for token in set(answers.first):
        total = float(rests.exp()[torch.tensor(answers.first) == token].sum())
        assert total == pytest.approx(1, abs=1e-5) if (token,) in whole else total <= 1 + 1e-5


def test_the_gradient_is_of_the_whole_answers_log_odds(subject):
    prompt = asking(subject, ("No change", "No", "Strongly agree"))
    added = torch.zeros(len(prompt.ids), tiny.D_MODEL, requires_grad=True)

    def add(hidden):
        return torch.cat([hidden[:, : len(added)] + added, hidden[:, len(added) :]], dim=1)

    whole = log_probabilities(subject, prompt, {2: add})
    (expected,) = torch.autograd.grad(whole[0] - whole[1:].max(), added)
    assert_allclose(margin_gradient(subject.engine, prompt, 2), expected, **CLOSE)


def test_a_bias_decides_between_answers_that_begin_alike(subject):
    prompt = asking(subject, ("Strongly agree", "Strongly disagree"))
    biases = [(500, 0), (0, 500), (-500, -500), (0, 0), ()]
    agree, disagree, neither, unbiased, plain = finish(
        written(subject.engine, [Stream(prompt, answer_bias=bias) for bias in biases], 12)
    )
    for reply, ids in zip((agree, disagree), prompt.answers.whole, strict=True):
        assert reply.ids[: len(ids)] == ids
    assert neither.ids[0] not in prompt.answer_ids and unbiased == plain


def test_sampled_answers_follow_the_biased_odds_and_do_not_run_on_into_a_longer_one(subject):
    plain = subject.prompt(NOTE, QUESTION)
    (greedy,) = finish(written(subject.engine, [Stream(plain)], 2))
    prompt = replace(plain, answers=AnswerTokens((greedy.ids[:1], greedy.ids)))
    (short,) = finish(written(subject.engine, [Stream(prompt, answer_bias=(50, 0))], 2))
    assert short.ids[0] == greedy.ids[0] and short.ids[1] != greedy.ids[1]
    bias = tuple(np.array([51, 50]) - subject.engine.readout(prompt).logits[-1])
    streams = [Stream(prompt, answer_bias=bias, temperature=1, seed=(seed,)) for seed in range(300)]
    longer = sum(reply.ids == greedy.ids for reply in finish(written(subject.engine, streams, 2)))
    assert stats.binomtest(longer, 300, stats.logistic.cdf(-1)).pvalue > 0.01


def test_the_answers_do_not_change_a_reply_or_the_prompts_residuals(subject):
    prompt, edits = asking(subject, ANSWER_SETS[1]), (Steer(Latent(2, 5), 1),)
    bare = replace(prompt, answers=AnswerTokens())
    assert_allclose(*(subject.engine.residuals(asked, 2) for asked in (prompt, bare)), **CLOSE)
    assert_array_equal(*(finish(written(subject.engine, [Stream(asked, edits)], 6))[0].ids for asked in (prompt, bare)))
