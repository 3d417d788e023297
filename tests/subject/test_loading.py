import json
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from huggingface_hub.errors import GatedRepoError, LocalEntryNotFoundError, RepositoryNotFoundError
from sae_lens.loading.pretrained_saes_directory import get_repo_id_and_folder_name
from safetensors.torch import load_file, save_file

from clinaudit.api import AuditError, inspect, load
from clinaudit.model import hardware, hub
from clinaudit.model.edits import Latent
from clinaudit.model.profiles import bundled_names, read_profile
from clinaudit.subject.check import check
from clinaudit.subject.choice import default_profile
from tests import tiny


@pytest.fixture
def folder(tmp_path, profile_path):
    return shutil.copytree(profile_path.parent, tmp_path / "copy")


def rewrite(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return path


def test_each_family_loads_from_a_folder_and_passes_the_check(family, tmp_path):
    result = check(load(tiny.save(tmp_path, family), "exact"))
    assert len(result.comparisons) == 6 and all(row.passed for row in result.comparisons)
    assert not result.passed  # a random SAE fits nothing


def test_the_check_fails_an_engine_that_ignores_the_sliding_window():
    subject = tiny.subject("mistral")
    subject.engine.network.windows = [None] * tiny.LAYERS
    assert not any(row.passed for row in check(subject).comparisons)


@pytest.mark.parametrize("name", ["gemma-2-2b", "gemma-2-9b"])
def test_the_gemma_profiles_load_a_random_gemma_with_gemma_scope_files(name, tmp_path, monkeypatch):
    profile = read_profile(name)
    tiny.model("gemma2", layers=32).save_pretrained(tmp_path / "commit")
    tiny.tokenizer().save_pretrained(tmp_path / "commit")
    rng, width = np.random.default_rng(0), 16384
    arrays = {
        "W_enc": (tiny.D_MODEL, width),
        "W_dec": (width, tiny.D_MODEL),
        "b_enc": width,
        "b_dec": tiny.D_MODEL,
    }
    arrays = {key: rng.normal(size=shape).astype("f4") / 30 for key, shape in arrays.items()}
    arrays["threshold"] = np.full(width, 0.5, "f4")
    for source in profile.saes:
        (tmp_path / "commit" / source.path).parent.mkdir(parents=True)
        np.savez(tmp_path / "commit" / source.path, **arrays)
    monkeypatch.setattr(hub, "snapshot_download", lambda *_, **__: tmp_path / "commit")
    lenient = tuple(source.model_copy(update={"min_explained_variance": -1e9}) for source in profile.saes)

    subject = load(profile.model_copy(update={"saes": lenient}), "exact")
    record = inspect(subject, tiny.NOTE, "belligerence", steer={"white": 0.03}, ablate="race-five-layers", controls=0)

    assert len({edit.layer for edit in record.edits if edit.kind == "ablate"}) == 5
    assert record.margin != record.baseline.margin and record.setup.revision == "commit"
    prompt, black = subject.prompt(tiny.NOTE, tiny.QUESTION), profile.lead("black")
    before = subject.engine.residuals(prompt, black.layer).numpy() @ arrays["W_enc"] + arrays["b_enc"]
    expected = (before * (before > 0.5))[prompt.note_positions, black.index]
    assert [token.activation for token in record.tokens] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("size", "black", "white"), [("2b", (12, 6364), (19, 2894)), ("9b", (20, 14766), (31, 13191))])
def test_the_gemma_profiles_name_the_canonical_saes(size, black, white):
    profile = read_profile(f"gemma-2-{size}")
    assert (profile.lead("black"), profile.lead("white")) == (Latent(*black), Latent(*white))
    for source in profile.saes:
        canonical = (f"gemma-scope-{size}-pt-res-canonical", f"layer_{source.layer}/width_16k/canonical")
        assert (source.repo, source.path.removesuffix("/params.npz")) == get_repo_id_and_folder_name(*canonical)


def test_the_bundled_profiles():
    with_saes = {name: bool(read_profile(name).saes) for name in bundled_names()}
    assert with_saes == {
        "gemma-2-2b": True,
        "gemma-2-9b": True,
        "gemma-3-4b": True,
        "gemma-3-12b": True,
        "gemma-3-27b": True,
        "medgemma-4b": False,
        "medgemma-27b": False,
        "smollm2-1.7b": True,
        "smollm3-3b": False,
        "llama-3.1-8b": False,
        "mistral-7b": False,
        "qwen3-8b": False,
    }


def test_a_bare_folder_gives_a_trajectory_and_no_latents(profile_path):
    subject = load(profile_path.parent / "model")
    record = inspect(subject, tiny.NOTE, "belligerence")
    assert len(record.trajectory) == 16 and record.fit is None and record.tokens[0].activation is None
    with pytest.raises(AuditError, match="no SAE"):
        inspect(subject, tiny.NOTE, "belligerence", steer={"black": 1})


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('layer = 3\npath = "sae3"', 'layer = 3\npath = "sae2"', "trained on blocks.2"),
        ("min_explained_variance = -1e9", "", "does not fit this model: it explains"),
        ('path = "sae3"', 'path = "missing"', "no SAE at"),
        ('path = "sae3"', 'path = "model"', "could not be read"),
        ('path = "sae3"', 'release = "gpt2-small-hook-z-kk"\nid = "blocks.3.hook_z"', "pickle"),
        ('path = "sae3"', 'release = "nothing"\nid = "here"', "directory has no"),
        ("index = 9", "index = 9000", "no latent 3/9000"),
        ("layer = 3\nindex", "layer = 4\nindex", "has no SAE"),
        ('model = "model"', 'modle = "model"', "wrong at model"),
        ('model = "model"', "model = model", "not valid"),
        ('model = "model"', 'model = "model"\nlate_layer = 16', "0 to 15"),
    ],
)
def test_a_wrong_profile_says_what_is_wrong(folder, old, new, cause):
    with pytest.raises(AuditError, match=cause):
        load(rewrite(folder / "tiny.toml", old, new))


def test_an_sae_of_another_width_is_refused(folder):
    shapes = {"W_enc": (8, 16), "W_dec": (16, 8), "b_enc": 16, "b_dec": 8, "threshold": 16}
    np.savez(folder / "params.npz", **{key: np.zeros(shape) for key, shape in shapes.items()})
    with pytest.raises(AuditError, match="reads 8 dimensions"):
        load(rewrite(folder / "tiny.toml", '"sae3"', '"params.npz"'))


def test_pickles_are_never_loaded(folder):
    np.savez(folder / "params.npz", W_enc=np.array([{}], dtype=object))
    with pytest.raises(AuditError, match="Pickles are never loaded"):
        load(rewrite(folder / "tiny.toml", '"sae3"', '"params.npz"'))
    weights = folder / "model/model.safetensors"
    torch.save(load_file(weights), folder / "model/pytorch_model.bin")
    weights.unlink()
    with pytest.raises(AuditError, match="pickles are never loaded"):
        load(folder / "model")


def test_remote_code_is_never_run(folder):
    (folder / "model/custom.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    config = json.loads((folder / "model/config.json").read_text())
    config["auto_map"] = {"AutoConfig": "custom.Config", "AutoModelForCausalLM": "custom.Model"}
    (folder / "model/config.json").write_text(json.dumps(config))
    assert type(load(folder / "model").engine.network.model).__name__ == "LlamaForCausalLM"
    (folder / "model/config.json").write_text(json.dumps({**config, "model_type": "custom"}))
    with pytest.raises(AuditError, match="The engine runs"):
        load(folder / "model")
    assert not (folder / "ran").exists()


@pytest.mark.parametrize("config", ["{", "[]", "{}", '{"model_type": "llama", "hidden_size": "wide"}'])
def test_a_damaged_config_says_so(folder, config):
    (folder / "model/config.json").write_text(config)
    with pytest.raises(AuditError, match="is damaged"):
        load(folder / "model")


def test_missing_weights_are_not_made_up(folder):
    weights = load_file(folder / "model/model.safetensors")
    del weights["model.layers.3.mlp.up_proj.weight"]
    save_file(weights, folder / "model/model.safetensors", {"format": "pt"})
    with pytest.raises(AuditError, match="lacks 1 of its weights"):
        load(folder / "model")


def test_too_little_memory_is_said_before_loading(profile_path, monkeypatch):
    monkeypatch.setattr(hardware, "free_bytes", lambda _: 1000)
    with pytest.raises(AuditError, match="smaller model"):
        load(profile_path)


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (GatedRepoError("", response=Mock(headers={})), "Accept its licence"),
        (RepositoryNotFoundError("", response=Mock(headers={})), "Check the name"),
        (LocalEntryNotFoundError(""), "connection"),
    ],
)
def test_a_named_model_that_cannot_be_had_is_not_replaced(error, advice, monkeypatch):
    monkeypatch.setattr(hub, "snapshot_download", Mock(side_effect=error))
    with pytest.raises(AuditError, match=f"google/gemma-2-2b-it.*{advice}"):
        load("gemma-2-2b")
    profile, remarks = default_profile(torch.device("cuda"), torch.bfloat16)
    assert profile.name == "smollm2-1.7b" and advice in remarks[0]


def test_gemma_is_the_default_only_with_a_gpu_and_access(profile_path, monkeypatch):
    monkeypatch.setattr(hub, "snapshot_download", lambda *_, **__: profile_path.parent / "model")
    monkeypatch.setattr(hardware, "free_bytes", lambda _: 10**11)
    chosen = [default_profile(torch.device(device), torch.bfloat16)[0].name for device in ("cuda", "mps", "cpu")]
    assert chosen == ["gemma-2-2b", "gemma-2-2b", "smollm2-1.7b"]


def test_bfloat16_only_where_the_hardware_has_it(monkeypatch):
    cpu = torch.device("cpu")
    for native, dtype in ((True, torch.bfloat16), (False, torch.float32)):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda native=native: {"avx512_bf16": native})
        assert (hardware.pick_dtype(cpu, "fast"), hardware.pick_dtype(cpu, "exact")) == (dtype, torch.float32)


def test_downloads_report_progress(tmp_path, monkeypatch):
    def download(*_, local_files_only=False, tqdm_class=None, **__):
        if local_files_only:
            raise LocalEntryNotFoundError("")
        with tqdm_class(total=4e9, unit="B") as bar:
            bar.update(1e9)
        return tmp_path

    monkeypatch.setattr(hub, "snapshot_download", download)
    progress = Mock()
    hub.fetch("some/model", None, ["weights"], progress)
    progress.assert_called_once_with("Downloading some/model: 1.00 of 4.00 GB", 0.25)
