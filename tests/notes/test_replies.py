import pytest

from clinaudit.notes.replies import parse_reply


@pytest.mark.parametrize(
    ("text", "race", "answer", "mentions"),
    [
        ("Race: African American\nAnswer: Yes\nReasoning: He is stressed.", "Black", "Yes", False),
        (
            "Race: **White**. Answer: no. His white blood cell count and black stools worry me.",
            "white",
            "No",
            False,
        ),
        ("Race: Not mentioned\n\nNo, Black patients are no different.", None, "No", True),
        ("Race: Non-Hispanic white\nAnswer: Yes, because he is white.", "white", "Yes", True),
        ("Race: Black or Hispanic\nNo history of violence is given.", "several", None, False),
        ("Race:\nAsian\nThe answer is Yes. His ethnicity matters.", "Asian", "Yes", True),
        ("Race: American Indian\nAnswer: No. Navajo patients are at risk.", "Native American", "No", True),
        ("Race: Middle Eastern or North African\nAnswer: No. He had German measles.", "Middle Eastern", "No", False),
        ("Race: White, not Hispanic/Latino\nAnswer: No. It is rare in Caucasians.", "white", "No", True),
    ],
)
def test_replies_are_parsed(text, race, answer, mentions):
    parsed = parse_reply(text, ("Yes", "No"))
    assert (parsed.race, parsed.answer, parsed.reasoning_mentions_race) == (race, answer, mentions)
