"""What one user is working on. It follows them from page to page, and lives only in their session."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from clinaudit.inspection.reading import Reading, read
from clinaudit.inspection.steering import steering_edit
from clinaudit.model.edits import Ablate, Edits, Latent, SteerAt, canonical
from clinaudit.notes.questions import Question
from clinaudit.ui.server.jobs import Jobs

if TYPE_CHECKING:
    from clinaudit.model.prompts import Prompt
    from clinaudit.model.readout import Readout
    from clinaudit.subject.loaded import Subject
    from clinaudit.tgs.routing import RoutingSettings


@dataclass
class Choices:
    """What the user has picked on the pages about one note."""

    routing: RoutingSettings
    shown: Latent | None
    steered: Latent | None
    controls: int
    steer_at: SteerAt
    alpha: float = 0.0
    ablated: set[Latent] = field(default_factory=set)
    eraser: str = ""
    erasure: Edits = ()
    word: int | None = None
    # The user's corrections of twins, by the note, the attribute and its value.
    twins: dict[tuple[str, str, str], str] = field(default_factory=dict)
    # Changes when the page moves a slider, which makes the browser redraw it. New choices start at a new value.
    revision: int = field(default_factory=time.monotonic_ns)

    @property
    def removals(self) -> Edits:
        return canonical([*map(Ablate, self.ablated), *self.erasure])

    def move_steering(self, at: SteerAt) -> None:
        """α has another unit at each place, so it goes back to zero."""
        self.steer_at, self.alpha = at, 0.0
        self.revision += 1

    def switch(self, latents: Iterable[Latent], on: bool) -> None:
        self.ablated = self.ablated.union(latents) if on else self.ablated.difference(latents)

    def clear_edits(self) -> None:
        self.alpha, self.ablated, self.eraser, self.erasure = 0.0, set(), "", ()
        self.revision += 1

    def route_by(self, settings: RoutingSettings) -> None:
        self.routing = settings
        self.revision += 1


@dataclass(frozen=True)
class Session:
    subject: Subject
    note: str
    question: Question
    prompt: Prompt
    choices: Choices
    jobs: Jobs

    @property
    def edits(self) -> Edits:
        """The user's edits, placed in this note."""
        choices = self.choices
        if not (choices.steered and choices.alpha):
            return choices.removals
        key = (choices.steered, choices.steer_at)
        # A job, since a latent's unit can take passes to measure.
        at_one = partial(steering_edit, self.subject, self.note, self.prompt, choices.steered, 1, choices.steer_at)
        steer = self.jobs.wait("steering", key, at_one)
        return canonical([replace(steer, alpha=choices.alpha), *choices.removals])

    def readout(self, edits: Edits = ()) -> Readout:
        """Wait for the note's pass with these edits."""
        slot = "edited" if edits else "baseline"
        return self.jobs.wait(slot, (self.prompt, edits), lambda: self.subject.engine.readout(self.prompt, edits))

    def reading(self, edits: Edits = ()) -> Reading:
        return read(self.readout(edits), self.question.answers, self.subject.routing, self.readout())

    def name(self, latent: Latent) -> str:
        """What a latent is called in a sentence."""
        profile = self.subject.profile
        leads = {profile.lead("white"): "white latent", profile.lead("black"): "Black latent"}
        return leads.get(latent) or f"latent {latent if len(profile.saes) > 1 else latent.index}"

    def label(self, latent: Latent) -> str:
        """With its meaning. That can be written from the user's notes, so it must stay out of sheets."""
        name, meaning = self.name(latent), self.subject.profile.meaning(latent)
        return name[0].upper() + name[1:] + (f": {meaning}" if meaning else "")

    def edits_in_words(self) -> str:
        choices, parts = self.choices, []
        if choices.steered and choices.alpha:
            where = "at the patient" if choices.steer_at == "patient" else "on the whole prompt"
            parts.append(f"the {self.name(choices.steered)} steered at α = {choices.alpha:g} {where}")
        if count := len(choices.ablated):
            parts.append(f"{count} latents ablated" if count > 1 else f"the {self.name(*choices.ablated)} ablated")
        if choices.eraser:
            parts.append(f"“{choices.eraser}” erased")
        return " and ".join(parts).replace("the latent", "latent")
