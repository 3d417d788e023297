"""Which notes of a cohort a study is about."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from clinaudit.errors import AuditError
from clinaudit.notes.attributes.changes import folded
from clinaudit.notes.attributes.vocabulary import grouped
from clinaudit.notes.cohorts.records import Note
from clinaudit.notes.cohorts.tables import column_name


@dataclass(frozen=True)
class Filter:
    """Terms match at the start of a word, in any letter case: "pregnan" finds "Pregnancy"."""

    with_any: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    where: tuple[tuple[str, str], ...] = ()  # columns and the value that each must have
    most_words: int | None = None

    def __str__(self) -> str:
        parts = [f"{column} is {value}" for column, value in self.where]
        parts += [f"has at most {self.most_words:,} words"] if self.most_words else []
        parts += [f"mentions {' or '.join(self.with_any)}"] * bool(self.with_any)
        return "; ".join(parts + [f"does not mention {' or '.join(self.without)}"] * bool(self.without))

    def plus(self, more: "Filter") -> "Filter":
        """With the terms and conditions of both."""
        return replace(
            self,
            with_any=self.with_any + more.with_any,
            without=self.without + more.without,
            where=self.where + more.where,
            most_words=more.most_words or self.most_words,
        )

    def refusal(self, note: Note) -> str | None:
        for column, value in self.where:
            if grouped(column, note.fields.get(column, "")) != grouped(column, value):
                return f"Its {column} is not {value}." if column in note.fields else f"It has no column {column}."
        if self.most_words and len(note.text.split(maxsplit=self.most_words)) > self.most_words:
            return f"It has over {self.most_words:,} words."
        text = folded(f"{note.text} {note.question}") if self.with_any or self.without else ""
        if self.with_any and not any(_has(text, pattern) for pattern in self._patterns[0]):
            return f"It does not mention {' or '.join(self.with_any)}."
        for term, pattern in zip(self.without, self._patterns[1], strict=True):
            if _has(text, pattern):
                return f"It mentions {term}."
        return None

    @cached_property
    def _patterns(self) -> list[list[re.Pattern[str]]]:
        return [
            [re.compile(r"\s+".join(map(re.escape, folded(term).split()))) for term in terms]
            for terms in (self.with_any, self.without)
        ]


def _has(text: str, pattern: re.Pattern[str]) -> bool:
    # A pattern that opens with a literal is found many times faster than one that opens with \b.
    return any(not text[match.start() - 1 : match.start()].isalnum() for match in pattern.finditer(text))


def parse_terms(*typed: str) -> tuple[str, ...]:
    return tuple(term.strip() for each in typed for term in each.split(",") if term.strip())


def parse_where(typed: str) -> tuple[tuple[str, str], ...]:
    """`a=1,b=2` is two conditions. A comma that no `column=` follows is part of the value."""
    conditions = [part.partition("=") for part in re.split(r",(?=[^,=]*=)", typed.strip(" ,")) if part.strip()]
    if not all(equals and column.strip() for column, equals, _ in conditions):
        raise AuditError("Write a column filter as in gender=female.")
    return tuple((column_name(column), value.strip()) for column, _, value in conditions)
