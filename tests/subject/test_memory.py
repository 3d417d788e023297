"""What fits, what is the default, and what is said when memory runs out."""

from unittest.mock import Mock

import pytest
import torch
from sae_lens import SAE
from transformers import AutoModelForCausalLM

from clinaudit.api import AuditError, inspect, load
from clinaudit.latents.loading import expected_bytes
from clinaudit.model import hardware
from clinaudit.model.engine.network import Network
from clinaudit.model.profiles import read_profile
from clinaudit.subject import choice
from clinaudit.subject.check import check
from tests import tiny


def leave_free(monkeypatch, free):
    monkeypatch.setattr(hardware, "free_bytes", lambda _: free)


def test_the_memory_check_counts_the_saes(profile_path, monkeypatch):
    weights = 4 * tiny.model("llama", layers=16).num_parameters()
    leave_free(monkeypatch, hardware.bytes_needed(weights) + 1)
    assert not load(profile_path.parent / "model", "exact").dictionaries
    with pytest.raises(AuditError, match="needs about"):
        load(profile_path, "exact")
    assert sum(expected_bytes(source, 2304) for source in read_profile("gemma-2-2b").saes) == 6 * 2 * 2304 * 16384 * 4


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory."),
        RuntimeError("MPS backend out of memory (MPS allocated: 9.01 GB)"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 1 bytes."),
        MemoryError(),
    ],
)
@pytest.mark.parametrize("step", [(AutoModelForCausalLM, "from_pretrained"), (SAE, "load_from_disk"), (Network, "run")])
def test_running_out_of_memory_while_loading_says_so(error, step, profile_path, monkeypatch):
    monkeypatch.setattr(*step, Mock(side_effect=error))
    with pytest.raises(AuditError, match="ran out of memory while loading tiny"):
        load(profile_path)


def test_a_cpu_too_small_for_float32_keeps_16_bit_weights_and_gets_the_same_numbers(tmp_path, monkeypatch):
    profile = tiny.save(tmp_path)
    (model := tiny.model("llama").bfloat16()).save_pretrained(tmp_path / "model")
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    roomy = load(profile)
    leave_free(monkeypatch, 4 * model.num_parameters())
    tight = load(profile)

    assert [subject.engine.network.model.dtype for subject in (roomy, tight)] == [torch.float32, torch.bfloat16]
    assert tight.identity == roomy.identity and "16 bits" in tight.setup.remarks[0] and not roomy.setup.remarks
    expected, margin = (
        inspect(subject, tiny.NOTE, "belligerence", steer={"black": 1}, controls=0).margin for subject in (roomy, tight)
    )
    assert margin == pytest.approx(expected, abs=1e-4)
    assert all(row.passed for row in check(tight).comparisons)


def test_the_default_is_the_first_that_fits_and_says_why_others_were_passed_over(profile_path, tmp_path, monkeypatch):
    small = tiny.save(tmp_path, layers=4)
    monkeypatch.setattr(choice, "DEFAULTS", ("gemma-2-2b", str(profile_path), str(small), "smollm2-1.7b"))
    assert load().source == str(profile_path)
    leave_free(monkeypatch, 4 * tiny.model("llama", layers=16).num_parameters())
    subject = load(precision="exact")
    (remark,) = subject.setup.remarks
    assert subject.source == str(small) and "would be the default" in remark and "GB is free" in remark
