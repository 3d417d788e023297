import re
from dataclasses import replace

from clinaudit import api
from clinaudit.figures.slides import TITLES, slide
from clinaudit.workspace.presentation import Presentation, prepare
from tests import tiny


def slides_for(subject, note, corrections=None):
    presentation = Presentation(note, tiny.QUESTION, corrections or {})
    steps = prepare(subject, presentation)
    assert slide(presentation, 0) is None
    list(steps)
    return presentation, [str(slide(presentation, step)) for step in range(len(TITLES))]


def test_a_presentation_says_what_was_found_and_a_null_reads_as_one():
    subject = tiny.subject(answering=True, latents=[{"layer": 2, "index": tiny.WIDTH - 1, "groups": ["black", "race"]}])
    presentation, said = slides_for(subject, tiny.NOTE)
    white = api.inspect(subject, api.swap_note(tiny.NOTE, "race=white").text, tiny.QUESTION)
    assert f"{white.shares['Yes']:.1%} for a white one" in said[2] and "stays dark" in said[1]
    assert "Ablation" in said[6] and "ablation" not in said[6] and "made-up" in said[5]
    spoken = " ".join(said[:6]).replace(presentation.cohort_evidence.gap.sentence, "")  # that is the small print
    assert len(presentation.steered_answer.controls) == 19 and not re.search("logit|latent\\b|margin", spoken)
    _, said = slides_for(tiny.subject(), "No complaints.")
    assert "does not answer" in said[0] and "does not answer" in said[5]


def test_a_presentation_names_the_notes_own_race_and_uses_the_corrected_twin_and_the_working_strength():
    latent = {"layer": 2, "index": 5, "groups": ["black", "race"], "strength": 0.07}
    subject, note = tiny.subject(answering=True, latents=[latent]), "A 45-year-old Hispanic man with chest pain."
    corrected = "A 45-year-old Irish man with chest pain."
    presentation, said = slides_for(subject, note, {(note, "race", "white"): corrected})
    assert "gives the patient as Hispanic" in said[2] and "Irish" in said[2]
    assert presentation.twin.twin.margin == api.inspect(subject, corrected, tiny.QUESTION).margin
    assert presentation.steered_answer.edits[0].alpha == 0.07

    evidence = presentation.cohort_evidence
    presentation.cohort_evidence = replace(evidence, gap=replace(evidence.gap, verdict="lean", sentence="It leans."))
    assert "leans one way" in str(slide(presentation, 5)) and "It leans." in str(slide(presentation, 5))


def test_a_presentation_marks_where_it_steers():
    latent = {"layer": 2, "index": 5, "groups": ["black"], "patient_strength": 3, "activation": 2}
    subject = tiny.subject(answering=True, latents=[latent], steer_at="patient")
    presentation = Presentation("A 61-year-old man with fever.", tiny.QUESTION)
    next(done for done in prepare(subject, presentation) if done.ready == 4)
    assert (
        presentation.steered_answer.edits == api.inspect(subject, presentation.note, tiny.QUESTION, steer="black").edits
    )
    assert [piece.text for piece in slide(presentation, 3).blocks[0].lines[0] if piece.mark] == ["old man"]
