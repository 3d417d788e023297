"""The speed-ups that tiny models are too small to reach, and what happens when memory runs out."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from clinaudit import api
from clinaudit.errors import AuditError
from clinaudit.model.edits import Steer
from clinaudit.model.engine import kernels
from clinaudit.model.engine.generation import Stream, written
from clinaudit.model.engine.gradients import margin_gradient
from clinaudit.model.engine.prefix_tree import PrefixTree
from clinaudit.runs.store import Store
from clinaudit.scheduler import finish
from clinaudit.subject.check import reference_for
from tests import tiny
from tests.model.engine.test_core import BLACK, CLOSE
from tests.studies.examples import NOTES
from tests.tiny import NOTE, QUESTION


def test_the_cpus_own_kernels_and_attention_in_tiles_change_no_result(family, monkeypatch):
    plain = tiny.subject(family)
    prompt, edits = plain.prompt(NOTE, QUESTION), (Steer(BLACK, 1),)
    reply, gradient = finish(written(plain.engine, [Stream(prompt)], 5)), margin_gradient(plain.engine, prompt, 2)
    monkeypatch.setattr(kernels, "_SMALL_MATRIX", 1)
    monkeypatch.setattr(kernels, "_SCORES_IN_A_CPU_CACHE", 1)
    fast = tiny.subject(family)
    fast.engine.network.piece_tokens = 17
    theirs = reference_for(fast).run(prompt.ids, prompt.answer_ids, edits)
    assert_allclose(fast.engine.readout(prompt, edits).logits, theirs.lens, **CLOSE)
    assert finish(written(fast.engine, [Stream(prompt)], 5)) == reply
    assert_allclose(margin_gradient(fast.engine, prompt, 2), gradient, **CLOSE)


@pytest.mark.parametrize("rows", [1, 2])
def test_a_bfloat16_row_is_multiplied_within_one_rounding_and_leaves_torch_as_it_was(rows):
    torch.manual_seed(0)
    linear, hidden = torch.nn.Linear(512, 256).bfloat16().requires_grad_(False), torch.randn(1, rows, 512).bfloat16()
    exact = hidden.double() @ linear.weight.double().T + linear.bias.double()
    assert_allclose(kernels.fastest(linear)(hidden).double(), exact, rtol=2**-7, atol=2**-7)
    assert torch.backends.mkldnn.enabled


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=5).map(tuple), min_size=1, max_size=6))
def test_a_tree_holds_each_opening_once_and_each_token_sees_its_own_text(rows):
    tree = PrefixTree(rows)
    assert len(tree.ids) == PrefixTree.size(rows) == len({row[: end + 1] for row in rows for end in range(len(row))})
    sees = torch.ones(len(tree.ids), len(tree.ids)).tril() if tree.sees is None else tree.sees
    for row, path in zip(rows, tree.paths, strict=True):
        assert tuple(tree.ids[place] for place in path) == row
        assert all(sees[place].nonzero()[:, 0].tolist() == path[: n + 1] for n, place in enumerate(path))


def short_of_memory(most_tokens):
    subject = tiny.subject(answering=True)
    subject.engine.network.piece_tokens = 2048

    def allocate(_, arguments):
        if arguments[0].shape[:2].numel() > most_tokens:
            raise torch.OutOfMemoryError

    subject.engine.network.blocks[3].register_forward_pre_hook(allocate)
    return subject


def test_a_batch_that_runs_out_of_memory_is_halved_and_loses_no_note(tmp_path):
    plan = api.Plan((api.Ask(QUESTION),), *api.parse_setting("race=Black,white"), limit=12, placebo_notes=1)
    tight = short_of_memory(200)
    for name, subject in (("tight", tight), ("roomy", tiny.subject(answering=True))):
        api.audit(subject, NOTES, plan, tmp_path / name)
    assert tight.engine.network.batch_tokens == 768
    assert_allclose(Store(tmp_path / "tight").rows().margin, Store(tmp_path / "roomy").rows().margin, atol=1e-3)


def test_a_click_halves_too_and_a_hopeless_one_leaves_the_batch_as_it_was():
    note = " ".join([NOTE] * 10)
    expected = api.inspect(tiny.subject(answering=True), note, QUESTION, steer={"black": 1}).margin
    assert api.inspect(short_of_memory(100), note, QUESTION, steer={"black": 1}).margin == pytest.approx(expected, 1e-3)
    with pytest.raises(AuditError, match="ran out of memory"):
        api.inspect(hopeless := short_of_memory(0), note, QUESTION)
    assert hopeless.engine.network.batch_tokens == 768
