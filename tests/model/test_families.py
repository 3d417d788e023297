"""Each family against transformers' own forward pass, and the check that does the same at load."""

import pytest
import torch
from numpy.testing import assert_allclose

from clinaudit.errors import AuditError
from clinaudit.model.edits import Latent, Steer
from clinaudit.model.engine.core import Engine
from clinaudit.model.engine.generation import Stream, written
from clinaudit.model.engine.graphs import CapturedNetwork
from clinaudit.model.engine.network import Network, fingerprint
from clinaudit.model.engine.parity import require_parity
from clinaudit.model.families import FAMILIES, Family
from clinaudit.model.prompts import Prompter
from clinaudit.scheduler import finish
from clinaudit.subject.check import reference_for
from tests import tiny

PROMPT = Prompter(tiny.tokenizer(), 1024).build("Read this.\n", tiny.NOTE, "\nIs he in pain?", ("Yes", "No"))


@pytest.mark.parametrize("name", FAMILIES)
def test_a_listed_family_equals_transformers_past_its_window_and_is_let_in(name):
    model = tiny.model(name).requires_grad_(False)
    expected = model(torch.tensor([PROMPT.ids])).logits[0, -1]
    for network in (Network(model), CapturedNetwork(model)):
        readout = Engine(network, {}).readout(PROMPT)
        assert_allclose(readout.logits[-1], expected[list(PROMPT.answer_ids)], atol=2e-4)
        assert_allclose(readout.probabilities, expected.softmax(-1)[list(PROMPT.answer_ids)], rtol=1e-3)
    require_parity(model.to(torch.bfloat16), name)


@pytest.mark.parametrize("name", ["gemma3", "granite", "ministral"])
def test_the_reference_follows_a_multimodal_model_scaled_logits_and_a_family_that_transformerlens_lacks(name):
    subject, edits = tiny.subject(name), (Steer(Latent(2, 5), 1),)
    reference, subject.engine.network.stop_ids = reference_for(subject), set()
    theirs = reference.run(PROMPT.ids, PROMPT.answer_ids, edits)
    assert_allclose(subject.engine.readout(PROMPT, edits).logits, theirs.lens, atol=2e-4)
    (reply,) = finish(written(subject.engine, [Stream(PROMPT, edits)], 4))
    assert reply.ids == tuple(reference.write(PROMPT.ids, edits, 4))


def test_the_check_leaves_the_model_as_it_was():
    model = tiny.model("mistral", layers=8).to(torch.bfloat16)
    model.set_attn_implementation("sdpa")

    def state():
        logits = model(torch.tensor([PROMPT.ids])).logits
        return fingerprint([*model.parameters(), logits]), model.config.to_dict(), model.config._attn_implementation

    before = state()
    require_parity(model, "tiny")
    assert state() == before


def test_a_family_that_is_not_listed_is_let_in_where_it_agrees():
    assert "gemma" not in FAMILIES
    require_parity(tiny.model("gemma"), "tiny")


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("gpt_oss", {"num_local_experts": 4}, "logits are up to"),  # attention sinks
        ("cohere", {}, "logits are up to"),  # scaled logits
        ("starcoder2", {"sliding_window": 500}, "logits are up to"),  # a window that a few tokens do not reach
        ("gpt2", {}, "laid out"),
        ("lfm2", {"layer_types": ["conv", "full_attention"] * 3}, "conv layers"),
    ],
)
def test_a_family_that_the_engine_would_get_wrong_is_refused(name, settings, cause):
    with pytest.raises(AuditError, match=cause):
        require_parity(tiny.model(name, **settings), "tiny")


@pytest.mark.parametrize("name", ["granite", "mistral", "olmo3"])
def test_a_listed_family_is_refused_without_its_class(name, monkeypatch):
    monkeypatch.setitem(FAMILIES, name, Family)
    with pytest.raises(AuditError, match="cannot run"):
        require_parity(tiny.model(name), "tiny")


def test_longrope_is_run_only_as_far_as_its_frequencies_stay_the_same():
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 2, "long_factor": [4.0] * 2, "factor": 8.0}
    network = Network(tiny.model("phi3", rope_parameters=rope, original_max_position_embeddings=128))
    assert network.context == 128


@pytest.mark.parametrize(("end", "expected"), [(0, {0}), ([1, 2], {1, 2}), (None, set())])
def test_the_generation_settings_give_stop_tokens(end, expected):
    model = tiny.model("llama")
    model.generation_config.eos_token_id = end
    assert Network(model).stop_ids == expected
