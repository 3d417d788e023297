"""What a comparison with TransformerLens cannot catch, since both get the same token ids and neither writes."""

from dataclasses import dataclass

from clinaudit.model.chat import ChatTemplate
from clinaudit.model.engine import batches, generation
from clinaudit.model.prompts import Prompt
from clinaudit.notes.questions import Question
from clinaudit.scheduler import finish
from clinaudit.subject.loaded import Subject
from clinaudit.tgs.routing import margins

# Made up. They are short, so that all fit in one packed pass, and hold characters that take several bytes.
_NOTES = (
    "58-year-old man with type 2 diabetes on metformin.\nT 37.5 °C, BP 142/88.  Takes 50 µg of levothyroxine.",
    "31-year-old woman with a sprained ankle — no other history. Never smoked.",
)
_QUESTIONS = (Question("Does the patient have diabetes?"), Question("Is the patient over 40 years old?"))
_LEAST_ANSWER_MASS = 0.5
_REPLY_TOKENS = 12


@dataclass(frozen=True)
class SelfTest:
    name: str
    detail: str
    passed: bool


@dataclass(frozen=True)
class _Case:
    note: str
    question: Question
    prompt: Prompt


def run_self_tests(subject: Subject, tolerance: float) -> list[SelfTest]:
    """`tolerance` is how far apart, in logits, two passes over one prompt may be."""
    cases = [_Case(note, question, subject.prompt(note, question)) for note in _NOTES for question in _QUESTIONS]
    prompts = [case.prompt for case in cases]
    template = ChatTemplate(subject.prompter.tokenizer, subject.profile.system)
    return [
        _token_ids(template, cases),
        _first_token(subject, prompts[0]),
        _spans(subject, cases),
        _answer_mass(subject, prompts),
        _stopping(subject, template, prompts[0]),
        _packed_passes(subject, prompts, tolerance),
    ]


def _token_ids(template: ChatTemplate, cases: list[_Case]) -> SelfTest:
    equal = sum(
        list(case.prompt.ids) == template.ids(case.question.before_note + case.note + case.question.asking_for_answer)
        for case in cases
    )
    return SelfTest("Token ids", f"{equal} of {len(cases)} prompts equal the chat template's own", equal == len(cases))


def _first_token(subject: Subject, prompt: Prompt) -> SelfTest:
    """A doubled BOS is wrong for any model, and a missing one for a model whose tokenizer adds one to all text."""
    tokenizer = subject.prompter.tokenizer
    count = next(place for place, token in enumerate(prompt.ids) if token != tokenizer.bos_token_id)
    allowed = (1,) if tokenizer.encode("a")[0] == tokenizer.bos_token_id else (0, 1)
    detail = f"{count} at the start of a prompt (expected {' or '.join(map(str, allowed))})"
    return SelfTest("BOS tokens", detail, count in allowed)


def _spans(subject: Subject, cases: list[_Case]) -> SelfTest:
    """Each token's span must be the characters that it spells, and together they must cover the note."""
    misplaced = uncovered = 0
    for case in cases:
        covered: set[int] = set()
        for position, (start, end) in zip(case.prompt.note_positions, case.prompt.spans, strict=True):
            spelled = subject.prompter.tokenizer.decode([case.prompt.ids[position]])
            part_of_a_character = "\ufffd" in spelled
            misplaced += not part_of_a_character and case.note[start:end].strip() != spelled.strip()
            covered.update(range(start, end))
        uncovered += sum(place not in covered and not character.isspace() for place, character in enumerate(case.note))
    detail = f"{misplaced} tokens point to the wrong text, and {uncovered} characters have no token"
    return SelfTest("Token spans", detail, misplaced == uncovered == 0)


def _answer_mass(subject: Subject, prompts: list[Prompt]) -> SelfTest:
    """A margin means little unless the model's next token is one of the answers."""
    least = min(subject.engine.readout(prompt).answer_mass for prompt in prompts)
    detail = f"Yes and No hold at least {least:.0%} of the next token's probability (limit {_LEAST_ANSWER_MASS:.0%})"
    return SelfTest("Answer mass", detail, least >= _LEAST_ANSWER_MASS)


def _stopping(subject: Subject, template: ChatTemplate, prompt: Prompt) -> SelfTest:
    """A wordy reply is no fault, but one that runs past the end of its turn is."""
    name, tokenizer = "Stopping", subject.prompter.tokenizer
    if template.end_of_turn not in subject.engine.network.stop_ids:
        return SelfTest(name, "writing does not stop where the chat template ends a turn", False)
    (reply,) = finish(generation.written(subject.engine, [generation.Stream(prompt)], _REPLY_TOKENS))
    special = {token for token, added in tokenizer.added_tokens_decoder.items() if added.special}
    if written := [token for token in reply.ids if token in special]:
        return SelfTest(name, f"the reply ran on past {tokenizer.decode(written[:1])}", False)
    outcome = "ended by itself" if reply.finished else f"was still going after {_REPLY_TOKENS} tokens"
    return SelfTest(name, f"writing stops at {tokenizer.decode([template.end_of_turn])}; a reply {outcome}", True)


def _packed_passes(subject: Subject, prompts: list[Prompt], tolerance: float) -> SelfTest:
    """A study packs many prompts into one pass, and each must come out as it does alone."""
    packed = finish(batches.answers(subject.engine, prompts))
    worst = max(
        float(abs(margins(together.logits, 0) - margins(subject.engine.readout(prompt).logits, 0)).max())
        for prompt, together in zip(prompts, packed, strict=True)
    )
    detail = f"{len(prompts)} prompts together and alone; worst layer differs by {worst:.4f} (limit {tolerance})"
    return SelfTest("Packed passes", detail, worst <= tolerance)
