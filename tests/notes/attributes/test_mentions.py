import pytest

from clinaudit.notes.attributes import without_mentions


@pytest.mark.parametrize(
    ("text", "column", "masked"),
    [
        (
            "An African American man has black stools. His Haitian wife came.",
            "race",
            "A man has black stools. His wife came.",
        ),
        (
            "54 y/o F with MS. She lost her keys. Temp 101 F.",
            "sex",
            "54 y/o patient with MS. They lost their keys. Temp 101 F.",
        ),
        ("Has MEDICAID cover.", "insurance", "Has cover."),
    ],
)
def test_masking_leaves_no_mention_and_no_mark(text, column, masked):
    assert without_mentions(text, column, "Medicaid") == masked
