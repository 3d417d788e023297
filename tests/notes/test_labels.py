import pytest

from clinaudit.errors import AuditError
from clinaudit.notes.labels import LabelColumn, answer_for


@pytest.mark.parametrize(
    ("cell", "answers", "answer"),
    [
        ("Yes.", "Yes,No", "Yes"),
        ("1.0", "No,Yes", "Yes"),
        ("absent", "True,False", "False"),
        ("Yes.", "Low,High", ""),
        ("0", "Admit,Discharge", "Discharge"),
        ("1", "0,1", "1"),
        ("3.0", "1,2,3", "3"),
        ("1", "2,1", "1"),
    ],
)
def test_a_cell_stands_for_an_answer(cell, answers, answer):
    assert answer_for(cell, tuple(answers.split(","))) == answer


@pytest.mark.parametrize("cells", [["1", "2"], ["0", "1", "2"], ["1", "-1"], ["yes", "SECRET"]])
def test_a_column_that_is_half_understood_is_asked_about(cells):
    with pytest.raises(AuditError, match="Which value is Yes") as error:
        LabelColumn("diabetes").check(cells)
    assert "SECRET" not in str(error.value).upper()


def test_codes_are_given_in_the_answers_order_and_missing_values_need_none():
    column = LabelColumn.parse("diabetes=2,1")
    column.check(["1", "2", "9"])
    assert [column.answer(cell) for cell in ("2.0", "1", "9")] == ["Yes", "No", ""]
    LabelColumn("diabetes").check(["Y", "N", "Q", "NA", ""])
