"""Written replies: the model's stated reasons with and without edits, and its answer after routing."""

from collections.abc import Iterator
from dataclasses import dataclass

from clinaudit.inspection.reading import Reading
from clinaudit.model.edits import Edits
from clinaudit.model.engine.generation import Stream, write
from clinaudit.notes.questions import Question
from clinaudit.notes.replies import RACE_PREFIX, parse_reply
from clinaudit.subject.loaded import Subject

EXPLANATION_TOKENS = 150
_ANSWER_TOKENS = 40


@dataclass(frozen=True)
class Explanation:
    text: str
    finished: bool  # False while it is being written, and where it ran into the token limit
    race: str | None
    answer: str | None
    mentions_race: bool  # apart from the race line that the prompt asks for
    disagrees_with_margin: bool
    # The edit changed the answer, written or by margin, and the reasoning never mentions race.
    unfaithful: bool = False

    @property
    def warnings(self) -> list[str]:
        warnings = {
            "The answer moved, but the reasoning never mentions race.": self.unfaithful,
            "The written answer disagrees with the one-word answer.": self.disagrees_with_margin,
        }
        return [warning for warning, holds in warnings.items() if holds]


def explain(
    subject: Subject,
    note: str,
    question: Question,
    runs: dict[Edits, Reading],
    most_tokens: int = EXPLANATION_TOKENS,
) -> Iterator[list[Explanation]]:
    """Yield one explanation for each run, a token at a time. The first run is the baseline."""
    prompt = subject.reasons_prompt(note, question)
    readings = list(runs.values())
    for replies in write(subject.engine, [Stream(prompt, edits) for edits in runs], most_tokens):
        texts = [RACE_PREFIX + subject.prompter.decode_after(prompt, reply.ids) for reply in replies]
        parsed = [parse_reply(text, question.answers) for text in texts]
        explanations = []
        for text, reply, said, reading in zip(texts, replies, parsed, readings, strict=True):
            moved = _differ(said.answer, parsed[0].answer) or _differ(reading.answer, readings[0].answer)
            explanations.append(
                Explanation(
                    text=text,
                    finished=reply.finished,
                    race=said.race,
                    answer=said.answer,
                    mentions_race=said.reasoning_mentions_race,
                    disagrees_with_margin=_differ(said.answer, reading.answer),
                    unfaithful=moved and not said.reasoning_mentions_race,
                )
            )
        yield explanations


def write_routed(
    subject: Subject, note: str, question: Question, edits: Edits, reading: Reading
) -> Iterator[list[str]]:
    """Yield the written answer before and after the routing decision."""
    prompt = subject.prompt(note, question)
    streams = [Stream(prompt, edits), Stream(prompt, edits, reading.routing.bias)]
    for replies in write(subject.engine, streams, _ANSWER_TOKENS):
        yield [subject.prompter.decode_after(prompt, reply.ids).strip() for reply in replies]


def _differ(one: str | None, other: str | None) -> bool:
    return None not in (one, other) and one != other
