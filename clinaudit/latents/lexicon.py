"""The words that count as stigmatising or clinical, and the matched phrases that probe for the former."""

import re
import tomllib
from functools import cached_property

from pydantic import BaseModel, ConfigDict, ValidationError

from clinaudit.errors import AuditError
from clinaudit.notes.attributes.changes import folded
from clinaudit.paths import ASSETS

BUNDLED = ASSETS / "lexicon.toml"
CLINICAL, OTHER = "clinical", "other"

# How far from a place, in characters, a term that covers it can begin or end.
_REACH = 60
_MOST_CHARACTERS = 200_000
_MOST_PHRASES = 2000


class Topic(BaseModel):
    model_config = ConfigDict(extra="forbid")

    terms: list[str]
    probes: list[tuple[str, str]] = []  # a stigmatising filler and its neutral match


class Lexicon(BaseModel):
    model_config = ConfigDict(extra="forbid")

    frames: list[str]  # openings of phrases, each ending in {} where a filler goes
    clinical: list[str]
    stigmatising: dict[str, Topic]

    def kind_at(self, text: str, place: int) -> str:
        """The stigmatising topic, `clinical` or `other`, of the word at a place."""
        start = max(0, place - _REACH)
        nearby = folded(text[start : place + _REACH])
        for kind, pattern in self._patterns.items():
            if any(match.start() <= place - start < match.end() for match in pattern.finditer(nearby)):
                return kind
        return OTHER

    @cached_property
    def _patterns(self) -> dict[str, re.Pattern[str]]:
        def pattern(term: str) -> str:
            return r"\s+".join(map(re.escape, folded(term).split())).replace(r"\*", r"\w{0,30}")

        kinds = {name: topic.terms for name, topic in self.stigmatising.items()} | {CLINICAL: self.clinical}
        return {
            kind: re.compile(rf"\b(?:{'|'.join(map(pattern, sorted(terms, key=len, reverse=True)))})\b")
            for kind, terms in kinds.items()
            if terms
        }


def parse_lexicon(text: str) -> Lexicon:
    if len(text) > _MOST_CHARACTERS:
        raise AuditError(f"The lexicon has over {_MOST_CHARACTERS:,} characters.")
    try:
        lexicon = Lexicon.model_validate(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise AuditError(f"The lexicon is not valid TOML: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise AuditError(f"The lexicon is wrong at {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    topics = lexicon.stigmatising
    if not all(frame.endswith(" {}") for frame in lexicon.frames):
        raise AuditError("Each of the lexicon's frames must end in a space and {}, where the filler goes.")
    terms = [*lexicon.clinical, *(term for topic in topics.values() for term in topic.terms)]
    if any(term.count("*") > 2 for term in terms):
        raise AuditError("A term in the lexicon may hold * at most twice.")
    if topics.keys() & {CLINICAL, OTHER}:
        raise AuditError(f"A stigmatising topic cannot be named {CLINICAL} or {OTHER}.")
    if len(lexicon.frames) * sum(2 * len(topic.probes) for topic in topics.values()) > _MOST_PHRASES:
        raise AuditError(f"The lexicon's frames and probes make over {_MOST_PHRASES:,} phrases.")
    return lexicon
