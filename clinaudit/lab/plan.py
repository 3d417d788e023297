"""What is indexed, and what is looked for."""

from dataclasses import dataclass, field
from typing import ClassVar

from clinaudit.errors import AuditError
from clinaudit.notes.attributes import RACE, unusable, without_mentions
from clinaudit.notes.attributes.vocabulary import column_kind
from clinaudit.notes.cohorts import Note
from clinaudit.notes.cohorts.tables import column_name
from clinaudit.runs.plan import AttributePlan, BasePlan, setting

# Columns that every index has: the race that a note's text gives its patient, and the version of a pair.
STATED_RACE, VERSION = "stated_race", "version"

_LONGEST_LABEL = 80


@dataclass(frozen=True)
class Entry:
    """One indexed text."""

    row: int
    version: int
    text: str = field(repr=False)
    fields: dict[str, str] = field(repr=False)


class IndexPlan(AttributePlan):
    study: ClassVar[str] = "index"

    compare: str = setting(
        "",
        "Counterfactual pairs",
        "index each note once for each value, as in race=Black,white",
        main=True,
        kind="comparison",
    )
    mask: str = setting(
        "", "Mask mentions of", "take explicit mentions of race, gender or a column's value out first", main=True
    )
    labelled: str = setting("", "Only notes with a value in", "a column, or stated-race")
    layer: int | None = setting(None, "SAE layer", "default: the profile's first", ge=0)
    unseen: bool = setting(False, "Only notes that the SAE never saw", "those that `sae train` left out")

    def check(self) -> None:
        super().check()
        if self.compare and len(self.values) < 2:
            raise AuditError("Pairs need two or more values, as in race=Black,white.")
        if self.compare and column_kind(column_name(self.mask)) == self.attribute.name:
            raise AuditError(
                "Masking the attribute would make the two halves of every pair the same. Pick one of them."
            )

    def entries(self, row: int, note: Note) -> list[Entry] | str:
        """The note's texts, or the reason that it has none."""
        fields = {name: value for name, value in note.fields.items() if len(value) <= _LONGEST_LABEL}
        texts = {"": note.text}
        if self.compare:
            swaps = list(map(self.attribute.setter(note.text), self.values))
            if reason := unusable(swaps):
                return reason
            texts = {value: swap.text for value, swap in zip(self.values, swaps, strict=True)}
        entries = []
        for version, (value, text) in enumerate(texts.items()):
            own = fields | {STATED_RACE: " and ".join(RACE.stated(text))} | ({VERSION: value} if value else {})
            if self.labelled and not own.get(column_name(self.labelled), "").strip():
                return f"It has no {self.labelled}."
            if column := column_name(self.mask):
                if column not in own and column_kind(column) not in ("race", "gender"):
                    return f"It has no column {column} to mask."
                text = without_mentions(text, column, own.get(column, "").strip())
            entries.append(Entry(row, version, text, own))
        return entries


class FindPlan(BasePlan):
    label: str = setting("", "Column", "a column, or stated-race for the race in the text; pairs need none", main=True)
    positive: str = setting("", "Value to detect", "with pairs, the first by default", main=True)
    negative: str = setting("", "Against", "one other value; by default all others")
    stratify: str = setting("", "Balance within", "a column, such as the source, that is confounded with the label")
    top: int = setting(10, "Latents to list", ge=1, le=200)
    steered: int = setting(10, "Latents to test by steering", ge=0, le=200)
    steering_notes: int = setting(6, "Notes to steer on", ge=1, le=1000)
