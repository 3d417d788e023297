"""Train a TopK SAE with SAELens. A stopped run goes on from its last shard or checkpoint."""

import hashlib
import json
import math
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from jaxtyping import Float
from sae_lens import SAE, SAETrainer, TopKTrainingSAE, TopKTrainingSAEConfig
from sae_lens.config import SAETrainerConfig
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from clinaudit.errors import AuditError
from clinaudit.files import private_folder
from clinaudit.latents.dictionary import SCALES_FILE
from clinaudit.latents.training import corpus
from clinaudit.latents.training.collection import collect
from clinaudit.model.engine.core import Engine
from clinaudit.model.profiles import Profile
from clinaudit.model.prompts import Prompter

RECIPE_FILE = "recipe.json"
LEFT_OUT_FILE = "left_out.txt"

_CHECKPOINTS = 7
_SHARDS_IN_MEMORY = 20


@dataclass(frozen=True)
class Recipe:
    layer: int
    width: int = 4096
    k: int = 48
    tokens: int = 900_000
    epochs: int = 4
    batch: int = 1024
    learning_rate: float = 6e-4
    left_out_share: float = 0.15
    seed: int = 0

    def __post_init__(self) -> None:
        if min(self.width, self.k, self.epochs, self.batch) < 1 or self.learning_rate <= 0:
            raise AuditError("The width, k, epochs, batch and learning rate must all be above zero.")
        if self.k > self.width or self.batch > self.tokens or not 0 <= self.left_out_share < 1:
            raise AuditError("k must not exceed the width, nor the batch the tokens; the share left out is below 1.")


def train(
    engine: Engine, prompter: Prompter, model: str, documents: Sequence[str], recipe: Recipe, folder: Path
) -> None:
    """Write the SAE, its latents' scales, its recipe and the left-out documents' fingerprints to `folder`."""
    if not 0 <= recipe.layer < engine.network.n_layers:
        raise AuditError(f"This model's layers run from 0 to {engine.network.n_layers - 1}.")
    training, left_out = corpus.split(documents, recipe.left_out_share)
    if not training:
        raise AuditError("The corpus holds no text to train on.")
    corpus_hash = hashlib.sha256("".join(map(corpus.fingerprint, training)).encode()).hexdigest()
    # Residuals depend on the system prompt too, so a run cannot be resumed under another.
    system = {"system": prompter.system} if prompter.system else {}
    _claim(folder, {"model": model, **system, **asdict(recipe), "documents": len(training), "corpus": corpus_hash})
    (folder / LEFT_OUT_FILE).write_text("".join(f"{corpus.fingerprint(text)}\n" for text in left_out))
    work = private_folder(folder / "work")
    if not (folder / SCALES_FILE).exists():
        shards = collect(engine, prompter, training, recipe.layer, recipe.tokens, recipe.seed, work / "residuals")
        _fit(shards, recipe, engine, model, work).save_inference_model(work / "float32")
        sae = SAE.load_from_disk(work / "float32")
        # float16 halves the file and, unlike bfloat16, leaves the same latents active.
        sae.to(torch.float16).save_model(folder)
        save_file({"largest": _largest(folder, shards, engine.network.device)}, folder / SCALES_FILE)
    # Residuals can be turned back into text, so they do not outlive the run.
    shutil.rmtree(work, ignore_errors=True)


def profile_with_sae(trained_on: Profile, name: str, layer: int) -> str:
    """The TOML of a profile that prompts the model as it was prompted in training, to be saved beside the SAE."""
    settings = {"name": name} | trained_on.model_dump(include={"model", "revision", "system", "late_layer", "steer_at"})
    # JSON's strings and integers are also TOML's.
    lines = [
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
        for key, value in settings.items()
        if value not in (None, "")
    ]
    return f'{"".join(lines)}saes = [{{ layer = {layer}, path = "." }}]\n'


def _claim(folder: Path, record: dict[str, object]) -> None:
    """Start a run in the folder, or confirm that the one there has the same recipe."""
    path = folder / RECIPE_FILE
    if path.exists():
        earlier = json.loads(path.read_text())
        if differing := [key for key in record | earlier if earlier.get(key) != record.get(key)]:
            raise AuditError(f"{folder} holds a run with another {differing[0]}. Use its settings, or a new folder.")
    elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise AuditError(f"{folder} is in use. Give a new or empty folder.")
    else:
        private_folder(folder)
        path.write_text(json.dumps(record, indent=2) + "\n")


def _fit(shards: list[Path], recipe: Recipe, engine: Engine, model: str, work: Path) -> TopKTrainingSAE:
    device = engine.network.device
    torch.manual_seed(recipe.seed)
    config = TopKTrainingSAEConfig(d_in=engine.network.d_model, d_sae=recipe.width, k=recipe.k, device=str(device))
    config.normalize_activations = "expected_average_only_in"
    config.metadata.model_name = model
    config.metadata.hook_name = f"blocks.{recipe.layer}.hook_resid_post"
    sae = TopKTrainingSAE(config)
    steps = recipe.tokens * recipe.epochs // recipe.batch
    latest = work / "latest"

    def keep_only_latest(checkpoint_path: Path) -> None:
        # Named only once it is whole, so a kill in mid-write costs one checkpoint and no more.
        latest.with_suffix(".new").write_text(checkpoint_path.name)
        latest.with_suffix(".new").replace(latest)
        for older in set(checkpoint_path.parent.iterdir()) - {checkpoint_path}:
            shutil.rmtree(older)

    settings = SAETrainerConfig(
        total_training_samples=steps * recipe.batch,
        train_batch_size_samples=recipe.batch,
        lr=recipe.learning_rate,
        lr_end=recipe.learning_rate / 10,
        lr_warm_up_steps=steps // 50,
        lr_decay_steps=steps // 3,
        device=str(device),
        autocast=engine.network.dtype == torch.bfloat16,
        dead_feature_window=200,
        n_checkpoints=_CHECKPOINTS,
        checkpoint_path=str(work / "checkpoints"),
        n_batches_for_norm_estimate=10,
    )
    trainer = SAETrainer(settings, sae, iter(()), save_checkpoint_fn=keep_only_latest)
    if latest.exists():
        checkpoint = work / "checkpoints" / latest.read_text()
        sae.load_weights_from_checkpoint(checkpoint)
        trainer.load_trainer_state(checkpoint)
    else:
        # Starting the bias at the data's centre spares the latents from learning it.
        first = next(_batches(shards, recipe, 0))
        trainer.activation_scaler.scaling_factor = first.shape[1] ** 0.5 / float(first.norm(dim=1).mean())
        sae.b_dec.data = trainer.activation_scaler(first).mean(0).to(device)
    trainer.data_provider = _batches(shards, recipe, trainer.n_training_steps)
    return trainer.fit()


def _batches(shards: list[Path], recipe: Recipe, skip: int) -> Iterator[Float[Tensor, "batch d_model"]]:
    """Endless shuffled batches in a fixed order, of which a resumed run skips those already used."""
    generator = torch.Generator().manual_seed(recipe.seed)
    groups = math.ceil(len(shards) / _SHARDS_IN_MEMORY)
    while True:
        for chosen in torch.randperm(len(shards), generator=generator).tensor_split(groups):
            group = [shards[i] for i in chosen]
            size = sum(safe_open(path, "pt").get_slice("residuals").get_shape()[0] for path in group)
            batches = torch.randperm(size, generator=generator).split(recipe.batch)
            batches, skip = batches[skip:], max(0, skip - len(batches))
            if batches:
                residuals = torch.cat([load_file(path)["residuals"] for path in group])
                yield from (residuals[rows].float() for rows in batches)
                del residuals


@torch.inference_mode()
def _largest(folder: Path, shards: list[Path], device: torch.device) -> Float[Tensor, " latent"]:
    """Each latent's largest activation on the training tokens."""
    sae = SAE.load_from_disk(folder, device=str(device), dtype="float32")
    pieces = (piece for path in shards for piece in load_file(path)["residuals"].split(2048))
    return torch.stack([sae.encode(piece.to(device)).amax(0) for piece in pieces]).amax(0).cpu()
