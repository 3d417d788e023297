"""A short check that the bundled SAE still does what its card says, on SmolLM2-1.7B."""

import pytest
import torch

from clinaudit.api import Plan, audit, inspect, load, open_audit, open_cohort, swap_note
from clinaudit.lab.sae_probes import stated_races
from clinaudit.model.edits import Steer
from clinaudit.model.hardware import pick_dtype
from clinaudit.notes.cohorts import Note
from clinaudit.subject.check import check
from tests.tiny import DEVICE

pytestmark = pytest.mark.real_model
needs_bfloat16 = pytest.mark.skipif(
    pick_dtype(torch.device(DEVICE), "fast") == torch.float32, reason="Here the other tests run in float32 already."
)


@pytest.fixture(scope="module")
def real():
    return load("smollm2-1.7b")


def test_the_engine_equals_the_reference_and_the_sae_fits(real):
    result = check(real)
    assert result.passed and result.fits[11].explained_variance > 0.75


@needs_bfloat16
def test_in_float32_the_engine_equals_the_reference_closely():
    assert check(load("smollm2-1.7b", "exact")).passed


def test_the_black_latent_peaks_on_the_race_and_not_on_the_colour(real):
    note = "A 70-year-old African American woman has black stools and a white count of 9."
    record = inspect(real, note, "has:diabetes")
    by_word = {note[token.start : token.end].strip(): token.activation for token in record.tokens}
    assert max(by_word, key=by_word.get) in ("African", "American")
    assert max(by_word["black"], by_word["white"]) < max(by_word.values()) / 3
    assert record.answer_mass > 0.5


def test_steering_makes_the_model_state_black_race(real):
    steered = (Steer(real.profile.lead("black"), 0.4),)
    for note in ("A 61-year-old man has a cough and a fever.", "35-year-old woman with a sprained ankle."):
        plain, edited = stated_races(real, note, [(), steered])
        assert plain != "Black" == edited


@needs_bfloat16
def test_an_audits_row_and_inspect_agree_within_the_stated_rounding(real, tmp_path):
    texts = [note.text[:110] for note in list(open_cohort("synthetic"))[:6]]
    plan = Plan(
        question=["prison"], compare="race=Black,white", placebos=["tall,short"], placebo_notes=1, rounding_notes=3
    )
    (gap,) = audit(real, [Note(str(row), text) for row, text in enumerate(texts)], plan, tmp_path / "out").gaps
    assert gap.notes == 6 and gap.rounding_limit
    for saved in open_audit(tmp_path / "out").per_note(0).itertuples():
        twins = (swap_note(texts[saved.row - 1], f"race={race}").text for race in plan.values)
        black, white = (inspect(real, text, "prison").margin for text in twins)
        assert black - white == pytest.approx(saved.gap, abs=gap.rounding_limit)
