import itertools

import pytest
import torch

from clinaudit.api import AuditError, load
from clinaudit.model.engine.network import fingerprint
from clinaudit.subject import provenance
from clinaudit.subject.identity import model_of_run, same_model
from tests import tiny


@pytest.mark.parametrize("stored", [torch.float32, torch.float16, torch.bfloat16])
def test_a_model_is_the_same_at_either_precision_and_in_older_saved_work(stored, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    tiny.model("gemma2").to(stored).save_pretrained(tmp_path, max_shard_size="100KB")
    tiny.tokenizer().save_pretrained(tmp_path)
    exact, fast = load(tmp_path, "exact"), load(tmp_path, "fast")
    # A resumed run compares this part of the manifest whole, so it keeps format 1's keys and differs by precision.
    in_manifests = [provenance.record(subject, "audit")["model"] for subject in (exact, fast)]
    assert in_manifests[0] != in_manifests[1]
    assert all(
        list(part) == ["name", "revision", "weights", "chat_template", "device", "dtype"] for part in in_manifests
    )
    for saved_with, opened_with in itertools.product((exact, fast), repeat=2):
        weights = fingerprint(saved_with.engine.network.model.parameters())
        format_1 = {"weights": weights, "chat_template": exact.identity["chat_template"]}
        assert same_model(format_1, opened_with.identity) and same_model(saved_with.identity, opened_with.identity)


def test_other_weights_or_another_system_prompt_make_another_model(subject):
    assert not same_model(subject.identity, tiny.subject(answering=True).identity)
    assert not same_model(subject.identity, tiny.subject(system="Be brief.").identity)


def test_a_saved_run_names_the_model_that_it_began_with():
    old = {"profile": "smollm2-1.7b", "model": {"name": "HuggingFaceTB/SmolLM2-1.7B-Instruct"}, "saes": [{"layer": 11}]}
    assert model_of_run(old) == "smollm2-1.7b"
    assert model_of_run(old | {"model_option": "/data/hospital.toml"}) == "/data/hospital.toml"
    assert model_of_run({"profile": "own", "model": {"name": "/models/own"}, "saes": []}) == "/models/own"
    with pytest.raises(AuditError, match="profile hospital"):
        model_of_run(old | {"profile": "hospital"})
