from unittest.mock import Mock

import pytest
import torch
from sae_lens.loading import pretrained_sae_loaders
from sae_lens.loading.pretrained_saes_directory import get_pretrained_saes_directory
from safetensors.torch import save_file

from clinaudit.api import AuditError, inspect, load
from clinaudit.latents.loading import load_dictionary
from clinaudit.model import hub
from clinaudit.model.profiles import SaeSource, read_profile
from tests import tiny


def gemma_scope_2(path):
    torch.manual_seed(0)
    shapes = {"w_enc": (tiny.D_MODEL, 64), "w_dec": (64, tiny.D_MODEL), "b_enc": (64,), "b_dec": (tiny.D_MODEL,)}
    weights = {name: torch.randn(shape) for name, shape in shapes.items()} | {"threshold": torch.rand(64)}
    path.parent.mkdir(parents=True)
    save_file(weights, path)
    return weights


def test_a_gemma_3_profile_loads_a_multimodal_checkpoint_and_gemma_scope_2(tmp_path, monkeypatch):
    profile = read_profile("gemma-3-4b")
    tiny.model("gemma3", layers=12, layer_types=["sliding_attention", "full_attention"] * 6).save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    weights = gemma_scope_2(tmp_path / "resid_post/layer_9_width_16k_l0_medium/params.safetensors")
    monkeypatch.setattr(hub, "snapshot_download", lambda *_, **__: tmp_path)
    lenient = profile.saes[0].model_copy(update={"min_explained_variance": -1e9})

    subject = load(profile.model_copy(update={"saes": (lenient,)}), "exact")

    prompt = subject.prompt(tiny.NOTE, tiny.QUESTION)
    before = subject.engine.residuals(prompt, 9) @ weights["w_enc"] + weights["b_enc"]
    expected = before * (before > weights["threshold"])
    torch.testing.assert_close(subject.engine.activations(prompt, 9).to_dense(), expected)
    record = inspect(subject, tiny.NOTE, "belligerence", steer={"3": 1}, controls=0)
    assert record.margin != record.baseline.margin


@pytest.mark.parametrize("size", ["4b", "12b", "27b"])
def test_the_gemma_3_profiles_name_saes_of_their_own_model_and_layer(size):
    profile = read_profile(f"gemma-3-{size}")
    (source,) = profile.saes
    release = get_pretrained_saes_directory()[source.release]
    assert release.model == profile.model
    assert release.saes_map[source.id].startswith(f"resid_post/layer_{source.layer}_")


@pytest.mark.parametrize(("site", "layer"), [("resid_post", 3), ("mlp_out", 2)])
def test_a_gemma_scope_2_file_of_another_layer_or_site_is_refused(subject, site, layer, tmp_path):
    gemma_scope_2(path := tmp_path / f"{site}/layer_{layer}_width_16k_l0_small/params.safetensors")
    with pytest.raises(AuditError, match=f"trained on blocks.{layer}.hook_{site}"):
        load_dictionary(SaeSource(layer=2, path=str(path)), subject.engine.network)


@pytest.mark.parametrize(
    ("release", "sae", "cause"),
    [
        ("llama-3.1-8b-instruct-andyrdt", "resid_post_layer_3_trainer_1", "pickle"),
        ("goodfire-llama-3.1-8b-instruct", "layer_19", "pickle"),
        ("qwen-scope-3-8b-base-w64k-l50", "layer3", "pickle"),
        ("mwhanna-qwen3-8b-transcoders", "layer_3", "not a plain SAE"),
    ],
)
def test_a_release_that_cannot_be_used_says_why_before_any_download(subject, release, sae, cause, monkeypatch):
    monkeypatch.setattr(pretrained_sae_loaders, "hf_hub_download", Mock(side_effect=AssertionError))
    with pytest.raises(AuditError, match=cause):
        load_dictionary(SaeSource(layer=3, release=release, id=sae), subject.engine.network)
