"""Running out of memory on each kind of device, and gradients that keep little."""

import pytest
import torch
from numpy.testing import assert_allclose

from clinaudit.model.engine import gradients
from clinaudit.model.engine.core import Engine
from clinaudit.model.engine.gradients import margin_gradient
from clinaudit.model.engine.memory import OutOfMemory, is_out_of_memory
from clinaudit.model.engine.network import Float32Network, Network
from tests import tiny
from tests.model.engine.test_core import CLOSE
from tests.tiny import NOTE, QUESTION

MPS = RuntimeError("MPS backend out of memory (MPS allocated: 17.4 GiB, other allocations: 1 MiB, max allowed: 18 GiB)")


def test_each_devices_error_is_recognised_and_no_other():
    with pytest.raises(RuntimeError) as on_the_cpu:
        torch.empty(2**60, dtype=torch.uint8)
    errors = [
        on_the_cpu.value,
        MPS,
        RuntimeError("Invalid buffer size: 24 GiB"),
        torch.OutOfMemoryError(),
        MemoryError(),
    ]
    assert all(map(is_out_of_memory, errors))
    assert not any(map(is_out_of_memory, [RuntimeError("shapes cannot be multiplied"), ValueError("out of memory")]))


def test_only_the_work_that_ran_out_of_memory_gets_a_smaller_batch(subject):
    engine, during = subject.engine.for_study(), []

    def work():
        for _ in range(2):
            with engine.owning():
                if engine.network.batch_tokens > 200:
                    raise MPS
            during.append(engine.network.batch_tokens)
            yield

    between = [subject.engine.network.batch_tokens for _ in engine.halving(work)]
    assert (during, between) == ([192, 192], [768, 768])


def test_a_note_too_long_for_a_gradient_can_be_skipped(subject):
    def allocate(_, arguments):
        if arguments[0].requires_grad and arguments[0].shape[1] > 150:
            raise MPS

    subject.engine.network.blocks[4].register_forward_pre_hook(allocate)
    with pytest.raises(OutOfMemory):
        margin_gradient(subject.engine, subject.prompt(NOTE * 5, QUESTION), 2)
    assert margin_gradient(subject.engine, subject.prompt(NOTE, QUESTION), 2).any()


def test_a_checkpointed_gradient_is_the_same_and_keeps_one_block_at_a_time(family, monkeypatch):
    subject, saved, grad = tiny.subject(family), [0], torch.autograd.grad
    prompt = subject.prompt(NOTE, QUESTION)

    def count(tensor):
        saved[-1] += tensor.numel()
        return tensor

    def run():
        saved[:] = [0]
        with torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor):
            return margin_gradient(subject.engine, prompt, 2), max(saved)

    monkeypatch.setattr(torch.autograd, "grad", lambda *arguments: saved.append(0) or grad(*arguments))
    whole, kept_by_three_blocks = run()
    monkeypatch.setattr(gradients, "_MOST_SAVED_BYTES", 1)
    checkpointed, kept = run()
    assert_allclose(checkpointed, whole, **CLOSE)
    assert kept < 0.4 * kept_by_three_blocks


def test_a_gradient_through_widened_weights_equals_a_float32_copys():
    subject = tiny.subject("gemma2", dtype=torch.bfloat16)
    prompt, model = subject.prompt(NOTE, QUESTION), subject.engine.network.model
    with subject.engine.owning():
        widened = Engine(Float32Network(model), subject.dictionaries)
    ours = margin_gradient(widened, prompt, 2)
    assert_allclose(ours, margin_gradient(Engine(Network(model.float()), subject.dictionaries), prompt, 2), **CLOSE)
