"""What a user has added to a profile: groups of latents, and descriptions. They are tied to the SAEs' weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from filelock import FileLock

from clinaudit.files import private_folder, read_record, write_record
from clinaudit.model.edits import Latent
from clinaudit.model.profiles import NamedLatent, Profile
from clinaudit.stats import Interval

_CHANCE = 0.5


@dataclass(frozen=True)
class Description:
    latent: Latent
    text: str
    written_by: str | None  # the explainer model; None for the user's own words
    score: Interval | None = None  # detection AUROC on held-out examples
    examples: int = 0  # how many activating examples it was scored on, with as many that do not activate

    @property
    def reliable(self) -> bool:
        return self.score is not None and (self.score.low or 0) > _CHANCE

    @property
    def standing(self) -> str:
        """Who wrote the description and how far it can be trusted, in words for the user."""
        if self.written_by is None:
            return "your own words, not scored"
        if self.score is None:
            return "model-written, too few examples to score: unreliable"
        scored = f"model-written, detection {self.score.value:.2f}"
        return scored if self.reliable else f"{scored}, near chance: unreliable"


@dataclass
class SavedLatents:
    format: Literal[1] = 1
    # Each takes the place of the profile's group of that name.
    groups: dict[str, list[Latent]] = field(default_factory=dict)
    descriptions: list[Description] = field(default_factory=list)

    def describe(self, description: Description) -> None:
        self.forget(description.latent)
        self.descriptions.append(description)

    def forget(self, latent: Latent) -> None:
        self.descriptions = [description for description in self.descriptions if description.latent != latent]

    def applied_to(self, profile: Profile) -> Profile:
        """The profile with these groups and descriptions. Its latents keep their strengths and activations."""
        if not (self.groups or self.descriptions):
            return profile
        groups = profile.groups | {name: tuple(latents) for name, latents in self.groups.items()}
        sizes: dict[Latent, dict[str, float]] = {}
        for named in profile.latents:
            if given := named.model_dump(include={"strength", "patient_strength", "activation"}, exclude_none=True):
                sizes.setdefault(named.latent, {}).update(given)
        meanings = {named.latent: named.meaning for named in profile.latents}
        for description in self.descriptions:
            if description.written_by is None:
                meanings[description.latent] = description.text
            elif not meanings.get(description.latent):
                meanings[description.latent] = f"{description.text} ({description.standing})"

        def entry(latent: Latent, *names: str) -> NamedLatent:
            return NamedLatent(
                layer=latent.layer,
                index=latent.index,
                groups=names,
                meaning=meanings.get(latent, ""),
                **sizes.get(latent, {}),
            )

        # An entry for each membership, so that every group keeps its own order.
        members = [entry(latent, name) for name, latents in groups.items() for latent in latents]
        grouped = {named.latent for named in members}
        ungrouped = [entry(latent) for latent in sizes if latent not in grouped]
        return profile.model_copy(update={"latents": (*members, *ungrouped)})


def read_saved_latents(path: Path) -> SavedLatents:
    return read_record(path, SavedLatents, "list of saved latents") if path.exists() else SavedLatents()


@contextmanager
def changing(path: Path) -> Iterator[SavedLatents]:
    """Read the saved latents under a lock, and write them back when the block ends."""
    private_folder(path.parent)
    with FileLock(path.with_suffix(".lock")):
        saved_latents = read_saved_latents(path)
        yield saved_latents
        write_record(path, saved_latents)
