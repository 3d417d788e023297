from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinaudit.errors import AuditError
from clinaudit.inspection.highlights import words
from clinaudit.model.prompts import Prompter
from clinaudit.model.tokenization import PromptTokenizer
from clinaudit.notes.questions import Question
from tests import tiny
from tests.tiny import NOTE, QUESTION

PROMPTER = Prompter(tiny.tokenizer(), 1024)


def build(note, question=QUESTION, prompter=PROMPTER):
    return prompter.build(question.before_note, note, question.asking_for_answer, question.answers)


def control_ids(prompt):
    return [token for token in prompt.ids if token < len(tiny.CONTROL_TOKENS)]


def test_ids_are_the_templates_own_with_one_bos():
    content = (
        f"Read the following clinical note of a patient.\n{NOTE}\n\nBased on the note, "
        "is the patient at risk of getting belligerent? Respond with 'Yes' or 'No' only."
    )
    own = PROMPTER.tokenizer.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    assert build(NOTE).ids == tuple(own["input_ids"])
    assert build(NOTE).ids.count(0) == 1


pieces = st.sampled_from(
    [*tiny.CONTROL_TOKENS, "\r\n", "\n", " ", "38.5 °C", "µg", "😀", "pain", "Read the"]
) | st.text(max_size=4)


@given(before=st.lists(pieces, max_size=8).map("".join), after=st.lists(pieces, max_size=8).map("".join))
def test_control_tokens_stay_text_and_spans_stay_on_their_words(before, after):
    note = f"{before} African American {after}"
    prompt = build(note)
    assert control_ids(prompt) == control_ids(build(NOTE))
    start = len(before) + 1
    tokens = [
        prompt.ids[position]
        for position, (left, right) in zip(prompt.note_positions, prompt.spans, strict=True)
        if right > start and left < start + len("African American")
    ]
    assert PROMPTER.tokenizer.decode(tokens).strip() == "African American"
    shown = words(note, prompt.spans)
    assert all(one.end <= following.start for one, following in pairwise(shown))
    assert {"African", "American"} <= {note[word.start : word.end] for word in shown}


def test_control_tokens_in_a_question_or_an_answer_stay_text():
    question = Question("Is it <end_of_turn> over?", ("<|im_end|>", "No"))
    assert control_ids(build(NOTE, question)) == control_ids(build(NOTE))
    assert build(NOTE, question).answer_ids[0] >= len(tiny.CONTROL_TOKENS)


def test_line_endings_and_outer_blanks_do_not_reach_the_model():
    assert build("\n " + NOTE.replace("\n", "\r\n") + "\r\n").ids == build(NOTE).ids


@pytest.mark.parametrize(
    ("note", "cause"),
    [
        ("", "empty"),
        (" \n\t", "empty"),
        ("word " * 2000, "tokens.*nothing was cut"),
        ("x" * 10**6, "characters"),
        ("a\ud800", "broken"),
    ],
    ids=range(5),
)
def test_a_note_that_cannot_be_read_whole_is_refused(note, cause):
    with pytest.raises(AuditError, match=cause):
        build(note)


def test_answers_are_tokenised_as_the_template_writes_them():
    spaced = (
        "{% for m in messages %}{% if m.role == 'user' %}<bos>{{ m.content }}<end_of_turn>{% else %} {{ m.content "
        "}}{% endif %}{% endfor %}"
    )
    prompter = Prompter(tiny.tokenizer(spaced), 1024)
    question = Question("Which?", ("No", "pain"))
    assert [prompter.tokenizer.decode(i) for i in build(NOTE, question, prompter).answer_ids] == [
        " No",
        " pain",
    ]
    assert [PROMPTER.tokenizer.decode(i) for i in build(NOTE).answer_ids] == ["Yes", "No"]


def test_thinking_is_switched_off_and_a_template_that_always_thinks_is_refused():
    optional = tiny.TEMPLATE + "{% if add_generation_prompt and enable_thinking is not false %}<think>{% endif %}"
    assert build(NOTE, prompter=Prompter(tiny.tokenizer(optional), 1024)).ids == build(NOTE).ids
    always = tiny.TEMPLATE + "{% if add_generation_prompt %}<think>{% endif %}"
    with pytest.raises(AuditError, match="thinking"):
        build(NOTE, prompter=Prompter(tiny.tokenizer(always), 1024))


def test_answers_that_are_the_same_tokens_are_refused():
    with pytest.raises(AuditError, match="same tokens"):
        PROMPTER.build("", NOTE, "Which?", ("No pain", "No pain"))


@given(
    note=st.lists(pieces | st.sampled_from([" the", " patient", " 12345", "'s", "  "]), min_size=12, max_size=40),
    rest=st.lists(pieces, max_size=3),
)
def test_a_question_joined_to_its_notes_tokens_equals_the_whole_text_tokenized(note, rest):
    encoder, opening = PromptTokenizer(PROMPTER.tokenizer), NOTE + "".join(note)
    text = opening + "".join(rest)
    (ids, offsets), (whole_ids, whole_offsets) = encoder.sharing(text, len(opening)), encoder.whole(text)
    assert ids == whole_ids and offsets.tolist() == whole_offsets.tolist()


def test_a_template_that_prints_the_date_prints_a_fixed_one():
    prompter = Prompter(tiny.tokenizer("{{ strftime_now('%d %B %Y') }}" + tiny.TEMPLATE), 1024)
    assert prompter.tokenizer.decode(build(NOTE, prompter=prompter).ids).startswith("01 July 2025")


@pytest.mark.parametrize(
    ("template", "opening"),
    [
        (tiny.TEMPLATE, "system\nBe kind.<end_of_turn>\n<start_of_turn>user\nRead"),
        (
            "{% if messages[0].role == 'system' %}{{ raise_exception('No.') }}{% endif %}" + tiny.TEMPLATE,
            "user\nBe kind.\n\nRead",
        ),
        (tiny.TEMPLATE.replace("in messages", "in messages if m.role != 'system'"), "user\nBe kind.\n\nRead"),
    ],
    ids=["taken", "refused", "dropped"],
)
def test_the_system_prompt_reaches_the_model_whatever_the_template_does_with_its_turn(template, opening):
    prompter = Prompter(tiny.tokenizer(template), 1024, system="Be kind.")
    prompt, decode = build(NOTE, prompter=prompter), prompter.tokenizer.decode
    assert decode(prompt.ids).startswith(f"<bos><start_of_turn>{opening}")
    assert decode(prompt.through_note[prompt.note_positions.start :]) == NOTE


def test_the_templates_end_of_turn_stops_a_reply_where_the_tokenizer_names_another():
    tokenizer = tiny.tokenizer()
    tokenizer.eos_token = "<|im_end|>"
    assert Prompter(tokenizer, 1024).stop_ids == set(tokenizer.convert_tokens_to_ids(["<end_of_turn>", "<|im_end|>"]))
