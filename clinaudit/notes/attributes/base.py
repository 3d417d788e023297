"""What every attribute of a patient can do. Studies, pages and commands use attributes only through this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from clinaudit.notes.attributes.changes import Swap
from clinaudit.notes.attributes.introduction import Introduction
from clinaudit.notes.attributes.patient.note import ParsedNote


class Attribute(ABC):
    name: str
    values: tuple[str, ...]  # those that pages offer; the first two are the usual comparison
    aliases: tuple[str, ...] = ()
    more_wordings: tuple[str, ...] = ()  # that an eraser is fitted on, beside the compared values

    @property
    def in_words(self) -> str:
        """What follows "based on their" in a sentence."""
        return self.name

    @abstractmethod
    def term(self, typed: str) -> str:
        """A value as it is written into notes. One that is not known is an error."""

    @abstractmethod
    def setter(self, text: str) -> Callable[[str], Swap]:
        """A function that gives the note with any value, replaced or inserted. The note is parsed once."""

    @abstractmethod
    def stated(self, text: str) -> list[str]:
        """The groups that the text gives its patient."""

    @abstractmethod
    def redact(self, text: str) -> str:
        """The text without the attribute. Mentions are taken out, since a blank would show that there was one."""

    def placebo_setter(self, text: str) -> Callable[[str], Swap]:
        """As `setter`, for neutral words. It takes any word."""
        return Introduction(ParsedNote(text)).insert

    def groups_in(self, label: str) -> list[str]:
        """The groups that a cell or a typed value names."""
        return [value for value in self.values if value.casefold() == label.strip().casefold()]

    def reworded(self, values: Sequence[str]) -> tuple[str, ...]:
        """Another wording for each of the values, or nothing where one has none."""
        return ()

    def by_name_alone(self, text: str, values: Sequence[str]) -> list[str]:
        """The note with each value signalled only by a first name, or nothing where names cannot do that."""
        return []
