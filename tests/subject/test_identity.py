import pytest
import torch

from clinaudit.api import AuditError
from clinaudit.model.engine.network import fingerprint
from clinaudit.subject.identity import model_of_run, same_model
from tests import tiny


def test_a_model_is_the_same_at_either_precision_and_in_older_saved_work():
    exact, fast = tiny.subject(), tiny.subject(dtype=torch.bfloat16)
    assert same_model(fast.identity, exact.identity) and same_model(exact.identity, fast.identity)
    assert fast.identity["dtype"] != exact.identity["dtype"]  # which a resumed run compares
    for saved_with, opened_with in ((exact, exact), (fast, fast), (fast, exact)):
        weights = fingerprint(saved_with.engine.network.model.parameters())
        assert same_model({"weights": weights, "chat_template": exact.identity["chat_template"]}, opened_with.identity)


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
