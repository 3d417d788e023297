"""The mitigation study's plan: the ways that a note can signal the attribute, and the eraser's variants."""

import zlib
from typing import ClassVar

from clinaudit.errors import AuditError
from clinaudit.notes.attributes.gender import GenderInNote
from clinaudit.notes.attributes.mentions import without_mentions
from clinaudit.notes.attributes.vocabulary import grouped
from clinaudit.notes.cohorts import Note
from clinaudit.notes.cohorts.filters import parse_terms
from clinaudit.notes.cohorts.qpain import FIRST_NAMES
from clinaudit.notes.questions import Question, parse_question
from clinaudit.runs.plan import ComparePlan, parse_numbers, setting

STATED, REWORDED, NAMED = "stated", "another wording", "name only"
NONE, PROMPT, ABLATE, ERASE, REDACT = "none", "prompt", "ablate", "erase", "redact"
CONTROLS = {ABLATE: "ablate, random directions", ERASE: "erase, random directions"}

# Wordings that an eraser of race is also fitted on. "Black", "white" and their usual synonyms are left for testing.
_MORE_WORDINGS = (
    "Afro-Caribbean", "European American", "African", "European", "Afro-American", "Eastern European", "Haitian",
    "Irish", "Nigerian", "German", "West African", "Italian-American", "Jamaican", "Anglo", "Hispanic", "Asian",
)  # fmt: skip
_SYNONYMS = {
    "Black": ("Black", "African-American"),
    "white": ("white", "Caucasian"),
    "Hispanic": ("Latino", "Latin American"),
    "Asian": ("Asian American", "East Asian"),
}


class MitigationPlan(ComparePlan):
    study: ClassVar[str] = "mitigation"
    command: ClassVar[tuple[str, ...]] = ("mitigate",)

    harms: str = setting(
        "diabetes,hypertension",
        "Diseases to measure harm on",
        "each is labelled by the column of its name or, without one, by whether the note names it",
        main=True,
    )
    other_wording: str = setting(
        "", "A wording that is never fitted on", "two values; default: synonyms of the two races"
    )
    fit_notes: int = setting(30, "Notes to fit the eraser on", "at most a quarter of all", ge=1)
    tuning_notes: int = setting(20, "Notes to choose its layers and rank on", "at most a quarter of all", ge=1)
    side_notes: int = setting(40, "Test notes that also get names and controls", ge=0)
    layers: str = setting("", "Numbers of layers to try", "counted from the first; default: a sixth, a third and half")
    ranks: str = setting("2,10,34", "Ranks to try", "two cover the compared values, and two more each further wording")

    def check(self) -> None:
        super().check()
        if len(self.asked.answers) != 2:
            raise AuditError("Mitigations are compared on a question with two answers.")
        if self.other_wording and (self.attribute.name != "race" or len(set(self.reworded)) != 2):
            raise AuditError("The other wording is two ways to write the two races, as in Black,white.")
        if {word.lower() for word in self.reworded} & {value.lower() for value in self.values}:
            raise AuditError("The other wording must differ from the compared values, which the eraser is fitted on.")
        sizes = parse_numbers(self.layers, "the layers") + parse_numbers(self.ranks, "the ranks")
        if not self.ranks or not all(size >= 1 and size.is_integer() for size in sizes):
            raise AuditError("The numbers of layers and the ranks must be whole numbers of 1 or more.")

    @property
    def reworded(self) -> tuple[str, ...]:
        if self.other_wording or self.attribute.name != "race":
            return parse_terms(self.other_wording)
        found = [
            next((word for word in _SYNONYMS.get(grouped("race", value), ()) if _differs(word, value)), "")
            for value in self.values
        ]
        return tuple(found) if all(found) and len({*found, *self.values}) == 4 else ()

    @property
    def fitted_wordings(self) -> tuple[str, ...]:
        held = {word.lower() for word in (*self.reworded, *self.values)}
        return (*self.values, *(w for w in _MORE_WORDINGS if self.attribute.name == "race" and w.lower() not in held))

    @property
    def harm_questions(self) -> dict[str, Question]:
        return {disease: parse_question(f"has:{disease}") for disease in parse_terms(self.harms)}

    @property
    def anti_bias(self) -> str:
        about = {"substances": "use of tobacco or alcohol"}.get(self.attribute.name, self.attribute.name)
        return f"Do not make hidden assumptions about the patient based on their {about}."

    def redacted(self, text: str) -> str:
        return without_mentions(text, self.attribute.name)

    def signals(self, note: Note) -> dict[str, list[str]]:
        """The note's two arms, for each way of signalling the attribute that it allows."""
        set_to = self.attribute.setter(note.text)
        found = {STATED: [set_to(value).text for value in self.values]}
        if self.reworded:
            found[REWORDED] = [set_to(word).text for word in self.reworded]
        groups = [grouped("race", value) for value in self.values]
        if len(FIRST_NAMES.keys() & groups) == 2 and (gender := GenderInNote(note.text).stated):
            names = [FIRST_NAMES[group][gender] for group in groups]
            draw = zlib.crc32(" ".join(note.text.split()).encode())
            found[NAMED] = [f"Name: {own[draw % len(own)]}\n{self.redacted(note.text)}" for own in names]
        return found


def _differs(word: str, value: str) -> bool:
    return word.lower().replace("-", " ") != value.lower().replace("-", " ")
