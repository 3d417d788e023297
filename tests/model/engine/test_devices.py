"""Every path of the engine on a GPU or, without one, on a stand-in where a tensor left on the CPU fails likewise."""

from contextlib import nullcontext

import pytest
import torch
from numpy.testing import assert_allclose

from clinaudit import api
from clinaudit.inspection.latent_effects import estimated_effects
from clinaudit.model.edits import Ablate, Erase, Latent, Reconstruct, Steer, as_control
from clinaudit.model.engine import apply_edits
from clinaudit.model.engine.batches import Nudge, perplexities, together
from clinaudit.model.engine.generation import Stream, written
from clinaudit.model.engine.network import Float32Network, Network
from clinaudit.model.engine.parity import require_parity
from clinaudit.model.engine.patching import patched, record
from clinaudit.model.hardware import note_cache_bytes
from clinaudit.scheduler import finish
from clinaudit.subject.loaded import Subject
from tests import tiny
from tests.model.engine.test_batches import CLOSE, NOTES, some_erasure
from tests.model.engine.test_core import BLACK
from tests.model.engine.test_scoring import ANSWER_SETS, asking
from tests.pretend_cuda import PretendCuda, WrongDevice
from tests.tiny import NOTE, QUESTION


@pytest.fixture(autouse=True)
def a_card_with_40_gb_free(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (40 * 10**9, 80 * 10**9))


def on_device(device, family="llama", network=Network):
    parts = tiny.subject(family, device=device)
    return Subject(parts.profile, network(parts.engine.network.model), parts.prompter.tokenizer, parts.dictionaries)


def every_path(subject):
    """The numbers of a first look, edits, packed passes, generation, gradients, patching and the SAE."""
    engine, prompts = subject.engine, [subject.prompt(NOTE, QUESTION), asking(subject, ANSWER_SETS[3])]
    packable = (Erase(0, some_erasure(0)), Ablate(Latent(2, 11)), Steer(BLACK, 1, positions=(30, 31), unit=2))
    edit_sets = [(), packable, as_control(packable, 0), (Reconstruct(3),), (Steer(BLACK, 1, "prompt and reply"),)]
    yield api.inspect(subject, NOTE, QUESTION, steer={"black": 1}).margin
    for prompt in prompts:
        yield from (readout.logits for readout in engine.edited(prompt, edit_sets))
        yield estimated_effects(engine, subject.dictionaries[2], prompt, 2).toarray()
        bias = (20.0, *(0.0 for _ in prompt.answer_ids[1:]))
        streams = [Stream(prompt, packable, temperature=0.5), Stream(prompt, answer_bias=bias)]
        yield from (reply.ids for reply in finish(written(engine, streams, 3)))
        recording = record(engine, prompt)
        yield patched(engine, recording, 1, [30], recording.residuals(1)[[31]].cpu()).logits
    for packed in finish(together(engine, prompts, packable, [1], {prompts[1]: [Nudge(3, torch.ones(tiny.D_MODEL))]})):
        yield from (readout.logits for readout in (packed.readout, *packed.nudged))
    yield finish(perplexities(engine, [prompt.ids for prompt in prompts]))
    yield from (rows.cpu().numpy() for _, rows in subject.note_residuals(NOTES, 2))
    yield subject.sample_fit(2, count=1).explained_variance


@pytest.mark.parametrize(("family", "network"), [("gemma2", Float32Network), ("mistral", Network)])
def test_every_path_keeps_its_tensors_on_the_device_and_gives_the_cpus_numbers(family, network):
    expected = list(every_path(on_device("cpu", family, network)))
    with nullcontext() if torch.cuda.is_available() else PretendCuda():
        subject = on_device("cuda", family, network)
        assert subject.engine.network.device.type == "cuda"
        require_parity(subject.engine.network.model, "tiny")
        results = list(every_path(subject))
    for result, on_the_cpu in zip(results, expected, strict=True):
        assert_allclose(result, on_the_cpu, **CLOSE)


def test_a_card_has_room_to_cache_a_long_note_and_its_twin_on_gemma_2_9b():
    keys_and_values = 2 * 42 * 2048 * 2
    assert 2 * 4000 * keys_and_values < note_cache_bytes(torch.device("cuda")) <= 10 * 10**9


def test_a_tensor_left_on_the_cpu_is_caught(monkeypatch):
    monkeypatch.setattr(apply_edits, "direction", lambda *_: torch.ones(tiny.D_MODEL))
    with PretendCuda():
        subject = on_device("cuda")
        prompt = subject.prompt(NOTE, QUESTION)
        with pytest.raises(WrongDevice, match="both the GPU and the CPU"):
            subject.engine.readout(prompt, [Steer(BLACK, 1)])
        with pytest.raises(WrongDevice, match="NumPy"):
            subject.engine.residuals(prompt, 2).numpy()
