"""A note and its question as token ids, inside the model's own chat template."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

from clinaudit.errors import AuditError

Span = tuple[int, int]

# No tokenizer averages this many characters a token, so longer text is refused without being tokenized.
_MOST_CHARACTERS_PER_TOKEN = 32


class TooLong(AuditError):
    pass


@dataclass(frozen=True)
class Prompt:
    ids: tuple[int, ...] = field(repr=False)
    note_positions: range
    # For each of the note's tokens, its characters in the note.
    spans: tuple[Span, ...] = field(repr=False, compare=False)
    answer_ids: tuple[int, ...] = ()

    @property
    def through_note(self) -> tuple[int, ...]:
        """The tokens that every question about this note shares."""
        return self.ids[: self.note_positions.stop]

    @property
    def after_note(self) -> tuple[int, ...]:
        return self.ids[self.note_positions.stop :]


class Prompter:
    def __init__(self, tokenizer: Any, context: int):
        if not tokenizer.chat_template:
            raise AuditError("This model has no chat template. Use its instruction-tuned version.")
        self.tokenizer = tokenizer
        self.context = context

    def build(self, before: str, note: str, after: str, answers: Sequence[str] = (), reply: str = "") -> Prompt:
        """One user turn. `reply` opens the model's turn for it. Nothing is ever cut."""
        if not note.strip():
            raise AuditError("The note is empty. Paste a note, or pick a sample.")
        if (size := len(before + note + after)) > self.context * _MOST_CHARACTERS_PER_TOKEN:
            raise self._too_long(f"{size:,} characters")
        note, place_in_note = _tidied(note)
        content = before + note + after
        try:
            content.encode()
        except UnicodeEncodeError:
            raise AuditError("The note or question holds a broken character. Save it as UTF-8.") from None
        rendered = self._chat(content, reply, tokenize=False)
        plain = self.tokenizer(rendered, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        if len(plain["input_ids"]) > self.context:
            raise self._too_long(f"{len(plain['input_ids']):,} tokens")
        ids = self._chat(content, reply, sanitize_control_tokens=True, return_dict=False)
        if len(ids) > self.context:
            raise self._too_long(f"{len(ids):,} tokens")
        offsets = _carry_offsets(plain["input_ids"], plain["offset_mapping"], ids)

        start = rendered.rindex(before + note) + len(before)
        inside = [i for i, (left, right) in enumerate(offsets) if right > start and left < start + len(note)]
        if not inside:
            raise AuditError("The note holds no text that this model can read.")
        positions = range(inside[0], inside[-1] + 1)
        spans = tuple(
            (place_in_note[max(left - start, 0)], place_in_note[min(right - start, len(note))])
            for left, right in offsets[positions.start : positions.stop]
        )
        return Prompt(tuple(ids), positions, spans, self._answer_ids(answers))

    def cut(self, text: str, tokens: int, keep: str) -> str:
        """The `start` or the `end` of a text, for a user who has asked to have long notes shortened."""
        most = tokens * _MOST_CHARACTERS_PER_TOKEN
        text = text[:most] if keep == "start" else text[-most:]
        encoded = self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        if len(spans := encoded["offset_mapping"]) <= tokens:
            return text
        return text[: spans[tokens - 1][1]] if keep == "start" else text[spans[-tokens][0] :]

    def require_room(self, prompt: Prompt, reply_tokens: int) -> None:
        if len(prompt.ids) + reply_tokens > self.context:
            raise self._too_long(f"{len(prompt.ids) + reply_tokens:,} tokens with the reply")

    def decode_after(self, prompt: Prompt, ids: Sequence[int]) -> str:
        """A reply's text. It is decoded behind the prompt's last token, or some tokenizers drop its first space."""
        lead = self.tokenizer.decode(prompt.ids[-1:])
        return self.tokenizer.decode([prompt.ids[-1], *ids])[len(lead) :]

    def _answer_ids(self, answers: Sequence[str]) -> tuple[int, ...]:
        """Each answer's first token as the template would write it: `Yes` for most, ` Yes` for Mistral."""
        asked = self._chat("?", "", return_dict=False)
        ids = []
        for answer in answers:
            answered = self._chat("?", answer, sanitize_control_tokens=True, return_dict=False)
            if answered[: len(asked)] != asked or len(answered) == len(asked):
                raise AuditError(
                    "This model's chat template does not put the answer straight after the prompt, "
                    "so a margin cannot be read. Use a model that can answer without thinking first."
                )
            ids.append(answered[len(asked)])
        if len(set(ids)) < len(ids):
            raise AuditError("Two of the answers begin with the same token. Reword one so that they differ.")
        return tuple(ids)

    def _chat(self, content: str, reply: str, **options: Any) -> Any:
        turns = [{"role": "user", "content": content}]
        if reply:
            turns.append({"role": "assistant", "content": reply})
        # Without enable_thinking=False, Qwen3's next token is <think> and not the answer.
        return self.tokenizer.apply_chat_template(
            turns,
            add_generation_prompt=not reply,
            continue_final_message=bool(reply),
            enable_thinking=False,
            **options,
        )

    def _too_long(self, size: str) -> AuditError:
        return TooLong(
            f"The note and question come to {size}, and this model reads at most {self.context:,} tokens. "
            "Shorten the note; nothing was cut."
        )


def _tidied(note: str) -> tuple[str, list[int]]:
    """The note without outer blanks or carriage returns, and where each character, and the end, stood in it.

    How a file was saved must not move the answer.
    """
    first, stop = len(note) - len(note.lstrip()), len(note.rstrip())
    places = [i for i in range(first, stop) if i == first or note[i - 1 : i + 1] != "\r\n"]
    return "".join(note[i] for i in places).replace("\r", "\n"), [*places, stop]


def _carry_offsets(plain_ids: list[int], offsets: list[Span], safe_ids: list[int]) -> list[Span]:
    """Sanitising gives no offsets. The pieces of a control token typed as text each take that token's span."""
    if plain_ids == safe_ids:
        return offsets
    carried: list[Span] = []
    for change, first, stop, new_first, new_stop in SequenceMatcher(None, plain_ids, safe_ids).get_opcodes():
        if change == "equal":
            carried += offsets[first:stop]
        else:
            first = min(first, len(offsets) - 1)
            carried += [(offsets[first][0], offsets[max(first, stop - 1)][1])] * (new_stop - new_first)
    return carried
