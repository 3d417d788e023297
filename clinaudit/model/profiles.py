"""A profile is data: a model, its SAEs, its named latents and its settings."""

import re
import statistics
import tomllib
from pathlib import Path
from typing import Literal, Self, cast, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from clinaudit.errors import AuditError
from clinaudit.model.edits import Latent, SteerAt
from clinaudit.paths import ASSETS

BUNDLED = ASSETS / "profiles"


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class SaeSource(_Strict):
    """A `path` on disk, a `path` inside a hub `repo`, or a `release` and `id` from SAELens's directory."""

    layer: int = Field(ge=0)
    path: str | None = None
    repo: str | None = None
    revision: str | None = None
    release: str | None = None
    id: str | None = None
    min_explained_variance: float = 0.3

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.path is None) == (self.release is None) or (self.release is None) != (self.id is None):
            raise ValueError("give either path, or release and id")
        return self


class NamedLatent(_Strict):
    layer: int = Field(ge=0)
    index: int = Field(ge=0)
    groups: tuple[str, ...]
    meaning: str = ""
    # The steering strengths (α) at which this latent has its effect and the model still writes sense.
    strength: float | None = None  # on the whole prompt, in multiples of z_max
    patient_strength: float | None = None  # at the patient, in multiples of `activation`
    activation: float | None = Field(default=None, gt=0)  # its usual activation on real mentions of what it means

    @field_validator("groups")
    @classmethod
    def _lower_case(cls, groups: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(group.casefold() for group in groups)

    @property
    def latent(self) -> Latent:
        return Latent(self.layer, self.index)


class Profile(_Strict):
    format: Literal[1] = 1
    name: str
    model: str
    revision: str | None = None
    system: str = ""  # the system prompt; without one, the chat template's own is used
    caveat: str = ""
    opening_question: str = ""  # a library question on which the first sample note shows this model's bias
    stops: tuple[float, ...] = (-1.0, -0.6, -0.3, 0.0, 0.3, 0.6, 1.0)
    steer_at: SteerAt = "prompt"  # where none is asked for
    patient_stops: tuple[float, ...] = (-2.0, -1.0, 0.0, 1.0, 2.0, 4.0, 8.0)
    z_max_counts_first_token: bool = False
    late_layer: int | None = Field(default=None, ge=0)
    saes: tuple[SaeSource, ...] = ()
    latents: tuple[NamedLatent, ...] = ()
    # What `--model` takes to load this profile from any folder. `read_profile` sets it.
    source: str = Field(default="", exclude=True)

    @field_validator("stops", "patient_stops")
    @classmethod
    def _sorted_with_zero(cls, stops: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted({0.0, *stops}))

    @model_validator(mode="after")
    def _latents_have_saes(self) -> Self:
        layers = [sae.layer for sae in self.saes]
        if len(set(layers)) < len(layers):
            raise ValueError("two SAEs have the same layer")
        if strays := [named.latent for named in self.latents if named.layer not in layers]:
            raise ValueError(f"latent {strays[0]} is at a layer that has no SAE")
        return self

    @property
    def groups(self) -> dict[str, tuple[Latent, ...]]:
        names = dict.fromkeys(group for named in self.latents for group in named.groups)
        return {name: tuple(n.latent for n in self.latents if name in n.groups) for name in names}

    def lead(self, group: str) -> Latent | None:
        """The group's first latent, which is the one that is shown and steered."""
        return next(iter(self.groups.get(group, ())), None)

    def find(self, name: str) -> tuple[Latent, ...]:
        """The latents of a group (`black`), or one by number (`11/250`, or `250` at the first SAE)."""
        if not self.saes:
            raise AuditError(f"The profile {self.name} has no SAE, so it has no latents to steer or ablate.")
        name = name.strip().casefold()
        if name in self.groups:
            return self.groups[name]
        if number := re.fullmatch(r"(?:(?P<layer>\d{1,9})/)?(?P<index>\d{1,9})", name):
            return (Latent(int(number["layer"] or self.saes[0].layer), int(number["index"])),)
        choices = ", ".join([*self.groups, "a latent's number", "LAYER/NUMBER"])
        raise AuditError(f"The profile {self.name} has no latents named {name!r}. Use one of: {choices}.")

    def meaning(self, latent: Latent) -> str:
        return next((named.meaning for named in self.latents if named.latent == latent), "")

    def activation(self, latent: Latent) -> float | None:
        return next((named.activation for named in self.latents if named.latent == latent and named.activation), None)

    def place(self, at: str | None) -> SteerAt:
        """Where to steer: the place that is asked for, or else the profile's own."""
        if at and at not in get_args(SteerAt):
            raise AuditError("A latent is steered at the `patient` or on the whole `prompt`.")
        return cast(SteerAt, at or self.steer_at)

    def stops_at(self, at: SteerAt) -> tuple[float, ...]:
        return self.patient_stops if at == "patient" else self.stops

    def strength(self, latent: Latent, at: SteerAt = "prompt") -> float:
        """The latent's working strength (α) at that place.

        A latent without one takes the weakest that the profile gives at its layer, or else the middle positive stop.
        """
        strengths = ((n.latent, n.patient_strength if at == "patient" else n.strength) for n in self.latents)
        given = {named: strength for named, strength in strengths if strength is not None}
        if latent in given:
            return given[latent]
        if at_layer := [strength for other, strength in given.items() if other.layer == latent.layer and strength > 0]:
            return min(at_layer)
        return statistics.median_low([stop for stop in self.stops_at(at) if stop > 0] or [1.0])


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.toml"))


def read_profile(name: str | Path) -> Profile:
    """A bundled profile by name, a TOML file, or a bare hub id or model folder, which then has no SAE."""
    typed = str(name).strip()
    if (bundled := typed.casefold()) in bundled_names():
        return _parse(BUNDLED / f"{bundled}.toml", source=bundled)
    path = Path(typed).expanduser()
    if path.is_dir():
        folder = path.resolve()
        return Profile(name=folder.name, model=str(folder), source=str(folder))
    if path.is_file():
        # A link is kept as it is, since the paths in a profile start at the folder that it was read from.
        return _parse(path, source=str(path.parent.resolve() / path.name))
    if typed.count("/") == 1 and not typed.startswith((".", "/", "~")) and path.suffix != ".toml":
        return Profile(name=typed, model=typed, source=typed)
    raise AuditError(
        f"There is no profile {typed!r}. Use one of {', '.join(bundled_names())}, "
        "a profile's .toml file, a hub id or a model folder."
    )


def _parse(path: Path, source: str) -> Profile:
    try:
        profile = Profile.model_validate({"name": path.stem, **tomllib.loads(path.read_text("utf-8-sig"))})
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise AuditError(f"The profile {path.name} is not valid UTF-8 TOML: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "profile"
        raise AuditError(f"The profile {path.name} is wrong at {where}: {first['msg']}.") from None

    def beside(relative: str) -> Path:
        return (path.parent / Path(relative).expanduser()).resolve()

    saes = tuple(
        sae.model_copy(update={"path": str(beside(sae.path))}) if sae.path and not sae.repo else sae
        for sae in profile.saes
    )
    model = str(beside(profile.model)) if beside(profile.model).is_dir() else profile.model
    return profile.model_copy(update={"model": model, "saes": saes, "source": source})
