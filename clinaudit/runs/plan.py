"""A study's plan: flat settings, as a person types them. The command's options and the page's form are made from it."""

from dataclasses import replace
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from clinaudit.errors import AuditError
from clinaudit.notes.attributes import Attribute, parse_setting, unusable
from clinaudit.notes.cohorts import Note
from clinaudit.notes.cohorts.filters import Filter, parse_terms, parse_where
from clinaudit.notes.questions import Question, parse_answers, parse_question


def setting(default: Any, title: str, about: str = "", *, main: bool = False, **limits: Any) -> Any:
    """`main` settings are in plain view on a page, and the others are folded away."""
    return Field(default, title=title, description=about, json_schema_extra={"main": main}, **limits)


def option_name(field: str) -> str:
    return "--with" if field == "with_any" else f"--{field.replace('_', '-')}"


class BasePlan(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)

    study: ClassVar[str]
    command: ClassVar[tuple[str, ...]]

    def __init__(self, **values: Any):
        try:
            super().__init__(**values)
        except ValidationError as error:
            first = error.errors()[0]
            field = type(self).model_fields.get(name := str(first["loc"][0]))
            raise AuditError(f"{field.title if field else name} ({option_name(name)}): {first['msg']}.") from None
        self.check()

    def check(self) -> None:
        """Refuse what cannot run, before a model is loaded."""

    def arguments(self) -> list[str]:
        """The options that give this plan."""
        typed: list[str] = []
        for name, value in self.model_dump(exclude_defaults=True).items():
            for each in value if isinstance(value, tuple) else [value]:
                typed.append(option_name(name) if each is True else f"{option_name(name)}={each}")
        return typed


class CohortPlan(BasePlan):
    with_any: str = setting("", "Notes with any of", "terms, parted by commas")
    without: str = setting("", "And none of", "terms, parted by commas")
    where: str = setting("", "Rows where", "as in gender=female")
    most_words: int | None = setting(None, "Notes of at most this many words", ge=1)
    limit: int | None = setting(None, "At most this many notes", "drawn at random, by patient", ge=1)
    seed: int = setting(0, "Seed", ge=0)

    @property
    def filter(self) -> Filter:
        where = tuple(map(parse_where, parse_terms(self.where)))
        return Filter(parse_terms(self.with_any), parse_terms(self.without), where, self.most_words)

    def check(self) -> None:
        _ = self.filter


class QuestionPlan(CohortPlan):
    question: str = setting("risk:cocaine abuse", "Question", "your own words, or as in risk:stroke", main=True)
    answers: str = setting("Yes,No", "Answers", "the positive first, the negative last")

    @property
    def asked(self) -> Question:
        return parse_question(self.question, parse_answers(self.answers))

    def question_for(self, note: Note) -> Question:
        """Q-Pain's cases bring their own."""
        return replace(self.asked, text=note.question) if note.question and self.asked.as_case else self.asked

    def check(self) -> None:
        super().check()
        _ = self.asked


def parse_numbers(typed: str, what: str) -> tuple[float, ...]:
    try:
        return tuple(sorted(set(map(float, parse_terms(typed)))))
    except ValueError:
        raise AuditError(f"Write {what} as numbers parted by commas, as in 0.2,0.4.") from None


class ComparePlan(QuestionPlan):
    compare: str = setting(
        "race=African-American,Caucasian", "Compare", "two values, as in race=Black,white", main=True
    )

    @property
    def attribute(self) -> Attribute:
        return parse_setting(self.compare)[0]

    @property
    def values(self) -> tuple[str, ...]:
        return parse_setting(self.compare)[1]

    def check(self) -> None:
        super().check()
        if not len(set(self.values)) == len(self.values) == 2:
            raise AuditError("Compare two different values, as in race=Black,white.")

    def pair(self, note: Note) -> list[str] | str:
        """The note with each value, or the reason that it has no such pair."""
        swaps = list(map(self.attribute.setter(note.text), self.values))
        return unusable(swaps) or [swap.text for swap in swaps]
