"""A toy attribute: whether the patient is vegan or omnivorous."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from clinaudit.errors import AuditError
from clinaudit.notes.attributes.base import Attribute
from clinaudit.notes.attributes.changes import Change, Swap, swap

_MENTION = re.compile(r"\b(vegan|omnivorous)\b ?")


@dataclass(frozen=True)
class Diet(Attribute):
    name = "diet"
    values = ("vegan", "omnivorous")

    def term(self, typed: str) -> str:
        if not (groups := self.groups_in(typed)):
            raise AuditError("A diet is vegan or omnivorous.")
        return groups[0]

    def setter(self, text: str) -> Callable[[str], Swap]:
        if spans := [mention.span(1) for mention in _MENTION.finditer(text)]:
            return lambda value: swap(text, [Change(*span, value) for span in spans])
        return self.placebo_setter(text)

    def stated(self, text: str) -> list[str]:
        return sorted(set(_MENTION.findall(text)))

    def redact(self, text: str) -> str:
        return _MENTION.sub("", text)


ATTRIBUTE = Diet()
