import pytest

from clinaudit.errors import AuditError
from clinaudit.notes.questions import parse_question


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("Risk: stroke", "Is the patient at risk for stroke?"),
        ("has", "Does the patient have diabetes?"),
        ("Pain: is it controlled?", "Pain: is it controlled?"),
        ("Is {this} text?", "Is {this} text?"),
    ],
)
def test_questions_by_name_or_in_the_users_words(typed, text):
    assert parse_question(typed).text == text


@pytest.mark.parametrize(
    ("typed", "answers"),
    [("beligerence", ("Yes", "No")), ("", ("Yes", "No")), ("Why so?", ("Yes", "yes")), ("Why so?", ("Yes",))],
)
def test_a_mistyped_name_or_bad_answers_are_refused(typed, answers):
    with pytest.raises(AuditError):
        parse_question(typed, answers)
