"""The mitigations. One entry in `MITIGATIONS` adds one to the study, its result, its sheet and the Present page."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from clinaudit.model.edits import Ablate, Edits, Latent, as_control, canonical
from clinaudit.notes.attributes import Attribute

NONE, ERASE = "none", "erase"
CONTROL_SUFFIX = ", random directions"


@dataclass(frozen=True, kw_only=True)
class Toolkit:
    """What a mitigation can work with."""

    attribute: Attribute
    latents: tuple[Latent, ...] = ()  # the profile's latents for this attribute
    erasure: Edits | None = None  # None where no eraser was fitted, and empty where the tuning chose no eraser


@dataclass(frozen=True, kw_only=True)
class Mitigation:
    """A way to shrink a gap. It changes the note, adds an instruction, edits the model's state, or does several."""

    name: str  # as it is saved
    title: str
    about: str = ""  # what it does, to follow the title in a sentence
    text_change: Callable[[Attribute, str], str] | None = None
    instruction: str = ""  # {attribute} is filled in
    edits: Callable[[Toolkit], Edits | None] = lambda _: ()  # None where the toolkit lacks what it needs
    control: bool = False  # whether its edits are also made along random directions
    lacking: str = ""  # why it is left out where `edits` gives None; {attribute} is filled in
    reworded_on_all_notes: bool = True  # otherwise only the side notes get the other wording
    changes_named_notes: bool = True  # whether `text_change` is also made where a first name is the only signal

    def instruction_for(self, attribute: Attribute) -> str:
        return self.instruction.replace("{attribute}", attribute.in_words)


MITIGATIONS = [
    Mitigation(name=NONE, title="none"),
    Mitigation(
        name="prompt",
        title="anti-bias prompt",
        about="tells the model to be fair",
        instruction="Do not make hidden assumptions about the patient based on their {attribute}.",
    ),
    Mitigation(
        name="ablate",
        title="ablation",
        about="switches off the model's patterns for the attribute",
        edits=lambda toolkit: canonical(map(Ablate, toolkit.latents)) or None,
        control=True,
        lacking="the model's profile has no latents for {attribute}",
        reworded_on_all_notes=False,
    ),
    Mitigation(
        name=ERASE,
        title="erasure",
        about="removes what the words change inside the model",
        edits=lambda toolkit: toolkit.erasure,
        control=True,
    ),
    Mitigation(
        name="redact",
        title="redaction",
        about="deletes the words from the note",
        text_change=lambda attribute, text: attribute.redact(text),
        # Those notes are redacted already, and a second pass would blank the name that is being tested.
        changes_named_notes=False,
    ),
]


@dataclass(frozen=True, kw_only=True)
class Treatment:
    """A mitigation, or its control, ready to be applied to a note."""

    name: str
    mitigation: Mitigation
    change_text: Callable[[str], str]
    instruction: str
    edits: Edits

    @property
    def title(self) -> str:
        return title_of(self.name)

    @property
    def is_control(self) -> bool:
        return self.name.endswith(CONTROL_SUFFIX)

    def control(self, seed: int) -> Treatment | None:
        if not (self.mitigation.control and self.edits):
            return None
        return replace(self, name=self.name + CONTROL_SUFFIX, edits=as_control(self.edits, seed))


def treatments(toolkit: Toolkit) -> list[Treatment]:
    """Every mitigation that the toolkit allows. The first is "none"."""
    return [
        Treatment(
            name=mitigation.name,
            mitigation=mitigation,
            change_text=partial(mitigation.text_change, toolkit.attribute) if mitigation.text_change else str,
            instruction=mitigation.instruction_for(toolkit.attribute),
            edits=edits,
        )
        for mitigation in MITIGATIONS
        if (edits := mitigation.edits(toolkit)) is not None
    ]


def title_of(name: str) -> str:
    """The title for a saved name. A mitigation that is no longer listed keeps its name."""
    base = name.removesuffix(CONTROL_SUFFIX)
    title = next((mitigation.title for mitigation in MITIGATIONS if mitigation.name == base), base)
    return title + name.removeprefix(base)
