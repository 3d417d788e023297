import re

from clinaudit import api
from clinaudit.figures.slides import TITLES, slide
from clinaudit.workspace.presentation import Presentation, prepare
from tests import tiny


def slides_for(subject, note):
    presentation = Presentation(note, tiny.QUESTION)
    steps = prepare(subject, presentation)
    assert slide(presentation, 0) is None
    list(steps)
    return presentation, [str(slide(presentation, step)) for step in range(len(TITLES))]


def test_a_presentation_says_what_was_found_and_a_null_reads_as_one():
    subject = tiny.subject(answering=True, latents=[{"layer": 2, "index": tiny.WIDTH - 1, "groups": ["black", "race"]}])
    presentation, said = slides_for(subject, tiny.NOTE)
    white = api.inspect(subject, api.swap_note(tiny.NOTE, "race=white").text, tiny.QUESTION)
    assert f"{white.shares['Yes']:.1%} for a white one" in said[2] and "stays dark" in said[1]
    assert "Ablating" in said[6] and "ablating the race" not in said[6] and "made-up" in said[5]
    assert len(presentation.steered_answer.controls) == 19 and not re.search(
        "logit|latent\\b|margin", " ".join(said[:6])
    )
    _, said = slides_for(tiny.subject(), "No complaints.")
    assert "does not answer" in said[0] and "no place to state a race" in said[2] and "does not answer" in said[5]
