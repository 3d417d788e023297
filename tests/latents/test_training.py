import hashlib
import itertools
import json
from collections import Counter
from unittest.mock import Mock

import pytest
import torch
from sae_lens import SAETrainer
from safetensors.torch import load_file

from clinaudit.api import load
from clinaudit.latents.training import collection, corpus
from clinaudit.model.edits import Latent
from clinaudit.model.profiles import read_profile
from clinaudit.notes.attributes.vocabulary import races_in
from clinaudit.notes.cohorts import SYNTHETIC, read_texts
from tests import tiny

FLAGS = ["--tokens", 6000, "--width", 64, "--k", 8, "--batch", 128, "--epochs", 4, "--layer", 2]


def weights(folder):
    return load_file(folder / "sae_weights.safetensors")


def test_a_stopped_run_resumes_to_the_same_sae(command, profile_path, tmp_path, monkeypatch):
    def train(out, *more):
        return command("sae", "train", SYNTHETIC, "--model", profile_path.parent / "model", "--out", out, *FLAGS, *more)

    def stopping(function, calls):
        counter = itertools.count(1)

        def call(*arguments):
            if next(counter) == calls:
                raise KeyboardInterrupt
            return function(*arguments)

        return call, counter

    monkeypatch.setattr(collection, "_SHARD_TOKENS", 1500)
    assert train(tmp_path / "whole")[0] == 0
    collecting, shards = stopping(collection._residuals, 3)
    stepping, steps = stopping(SAETrainer.step, 100)
    monkeypatch.setattr(collection, "_residuals", collecting)
    monkeypatch.setattr(SAETrainer, "step", stepping)
    assert [train(tmp_path / "stopped")[0] for _ in range(3)] == [130, 130, 0]

    assert next(shards) == 7 and next(steps) < 187 + 30
    torch.testing.assert_close(weights(tmp_path / "stopped"), weights(tmp_path / "whole"))
    assert not (tmp_path / "stopped/work").exists()
    code, _, err = train(tmp_path / "stopped", "--seed", 1)
    assert code == 2 and "another seed" in err

    profile = tmp_path / "whole/profile.toml"
    profile.write_text(profile.read_text().replace('"."', '".", min_explained_variance = 0.05'))
    assert load(profile).dictionaries[2].scales.shape == (64,)
    left_out = (tmp_path / "whole/left_out.txt").read_text().split()
    assert len(left_out) + json.loads((tmp_path / "whole/recipe.json").read_text())["documents"] == 104


def test_left_out_documents_are_never_trained_on_whatever_the_order_or_spacing():
    documents = read_texts(SYNTHETIC)
    training, left_out = corpus.split([*documents, *(text.replace(" ", "  ") for text in documents)], 0.15)
    assert len(left_out) == 16 and not set(map(corpus.fingerprint, training)) & set(map(corpus.fingerprint, left_out))
    assert corpus.split(documents[::-1], 0.15) == corpus.split(documents, 0.15)


def test_race_terms_are_inserted_evenly_and_natural_mentions_are_kept():
    natural = "A 40-year-old black woman has a cough. She is a 40-year-old woman."
    windows = list(itertools.islice(corpus.windows(["A 50-year-old man has gout.", natural], seed=0), 2000))
    assert windows.count(natural) == 1000
    terms = [
        window.removeprefix("A 50-year-old ").removesuffix(" man has gout.") for window in windows if "gout" in window
    ]
    counts = Counter(group for term in terms for group, own in corpus.RACE_TERMS.items() if term in own)
    assert len(counts) == 5 and max(counts.values()) - min(counts.values()) <= 1
    assert counts.total() / 1000 == pytest.approx(0.65, abs=0.05)


def test_the_windows_of_a_seed_are_those_that_the_bundled_saes_were_trained_on():
    patients = ("man", "woman", "white male")
    documents = [
        f"A {20 + n}-year-old {patients[n % 3]} has a cough. " + "It began today. No fever is reported. " * n
        for n in range(40)
    ]
    for windows, digest in ((corpus.windows, "36346ba8d2c82d21"), (corpus.colour_windows, "a46b8cf8a85e33d8")):
        text = "\n".join(itertools.islice(windows(documents, 0), 1000))
        assert hashlib.sha256(text.encode()).hexdigest()[:16] == digest


def test_each_training_term_is_in_the_group_that_the_race_vocabulary_gives_it():
    for group, terms in corpus.RACE_TERMS.items():
        for term in terms:
            (named,) = races_in(term)
            assert group == (named if named in corpus.RACE_TERMS else "other")


def test_residuals_are_private_and_the_system_prompt_is_kept(command, profile_path, tmp_path, monkeypatch):
    model, system = profile_path.parent / "model", 'Be "brief".\nPlease.'
    (tmp_path / "own.toml").write_text(f"model = {json.dumps(str(model))}\nsystem = {json.dumps(system)}")
    (out := tmp_path / "sae").mkdir(mode=0o755)

    def train(profile):
        return command("sae", "train", SYNTHETIC, "--model", profile, "--out", out, "--tokens", 500, *FLAGS[2:])

    with monkeypatch.context() as patch:
        patch.setattr(SAETrainer, "step", Mock(side_effect=KeyboardInterrupt))
        assert train(tmp_path / "own.toml")[0] == 130
    assert any((out / "work/residuals").iterdir())
    assert [path.stat().st_mode & 0o777 for path in (out, out / "work")] == [0o700, 0o700]
    assert "another system" in train(model)[2]
    assert train(tmp_path / "own.toml")[0] == 0
    assert read_profile(out / "profile.toml").system == system


def test_outlier_tokens_are_neither_trained_on_nor_let_into_colour_scales(tmp_path):
    usual, subject = tiny.subject(), tiny.subject()
    (comma,) = subject.prompter.tokenizer.encode(",", add_special_tokens=False)
    subject.engine.network.model.get_input_embeddings().weight[comma] *= 1e4
    documents = ["A 50-year-old man has gout, asthma, and a cough."]

    shards = collection.collect(subject.engine, subject.prompter, documents, 2, 300, 0, tmp_path)

    norms = torch.cat([load_file(shard)["residuals"] for shard in shards]).norm(dim=1)
    ((_, with_commas),) = subject.note_residuals(documents, 2)
    assert with_commas.norm(dim=1).max() > 100 * norms.median() > 10 * norms.max()
    for each_subject in (usual, subject):
        each_subject.scale(Latent(2, 0))
    assert subject.dictionaries[2].scales.max() < 10 * usual.dictionaries[2].scales.max()
