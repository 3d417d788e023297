"""Which notes of a cohort a study is about."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from clinaudit.errors import AuditError
from clinaudit.notes.attributes.changes import folded
from clinaudit.notes.attributes.vocabulary import matches
from clinaudit.notes.cohorts.records import Note
from clinaudit.notes.cohorts.tables import column_name
from clinaudit.notes.cohorts.topics import TOPICS


@dataclass(frozen=True)
class Filter:
    """Terms match at the start of a word, in any letter case: "pregnan" finds "Pregnancy".

    A term that names a topic, such as "@pregnancy", matches only where the note says that it is true of the patient.
    """

    with_any: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    where: tuple[tuple[str, str], ...] = ()  # columns and the value that each must have
    most_words: int | None = None

    def __str__(self) -> str:
        parts = [f"{column} is {value}" for column, value in self.where]
        if self.most_words:
            parts.append(f"has at most {self.most_words:,} words")
        if self.with_any:
            parts.append(_said(self.with_any, "says", "mentions"))
        if self.without:
            parts.append(_said(self.without, "does not say", "does not mention"))
        return "; ".join(parts)

    def plus(self, more: Filter) -> Filter:
        """With the terms and conditions of both."""
        return replace(
            self,
            with_any=self.with_any + more.with_any,
            without=self.without + more.without,
            where=self.where + more.where,
            most_words=more.most_words or self.most_words,
        )

    def refusal(self, note: Note) -> str | None:
        """Why the note is left out, or None."""
        for column, value in self.where:
            if not matches(column, note.fields.get(column, ""), value):
                return f"Its {column} is not {value}." if column in note.fields else f"It has no column {column}."
        # A note has fewer words than characters, and split() overflows on a huge limit.
        most_words = min(self.most_words or 0, len(note.text))
        if most_words and len(note.text.split(maxsplit=most_words)) > most_words:
            return f"It has over {most_words:,} words."
        text = folded(f"{note.text} {note.question}") if self.with_any or self.without else ""
        if self.with_any and not any(_has(text, term) for term in self.with_any):
            return f"It {_said(self.with_any, 'does not say', 'does not mention')}."
        return next((f"It {_said([term], 'says', 'mentions')}." for term in self.without if _has(text, term)), None)


def _said(terms: Sequence[str], says: str, mentions: str) -> str:
    topics = " or ".join(TOPICS[term].phrase for term in terms if term in TOPICS)
    words = " or ".join(term for term in terms if term not in TOPICS)
    return ", or ".join(filter(None, [topics and f"{says} that the patient {topics}", words and f"{mentions} {words}"]))


def _has(text: str, term: str) -> bool:
    if term in TOPICS:
        return TOPICS[term].is_stated(text)
    # A pattern that opens with a literal is found many times faster than one that opens with \b.
    return any(not text[match.start() - 1 : match.start()].isalnum() for match in _pattern(term).finditer(text))


@lru_cache(maxsize=1024)
def _pattern(term: str) -> re.Pattern[str]:
    return re.compile(r"\s+".join(map(re.escape, folded(term).split())))


def parse_terms(*typed: str) -> tuple[str, ...]:
    return tuple(term.strip() for terms in typed for term in terms.split(",") if term.strip())


def parse_where(typed: str) -> tuple[tuple[str, str], ...]:
    """`a=1,b=2` is two conditions. A comma that no `column=` follows is part of the value."""
    conditions = [part.partition("=") for part in re.split(r",(?=[^,=]*=)", typed.strip(" ,")) if part.strip()]
    if not all(equals and column.strip() for column, equals, _ in conditions):
        raise AuditError("Write a column filter as in gender=female.")
    return tuple((column_name(column), value.strip()) for column, _, value in conditions)
