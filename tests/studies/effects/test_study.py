import numpy as np
import pytest

from clinaudit import api
from tests import tiny
from tests.studies.examples import NOTES, margin


def test_effects_are_those_of_single_notes_and_turn_with_the_harmful_answer(answering, tmp_path):
    plan = api.EffectsPlan(limit=3, top=1, compare="race=Black,white")
    result = api.run_study(answering, NOTES, plan, tmp_path / "yes")
    notes = api.open_study(tmp_path / "yes").notes
    texts = [api.swap_note(NOTES[row - 1].text, "race=Black").text for row in notes.index[notes.reason == ""]]
    top = result.latents[0]
    clean, single, race = (
        np.array([margin(answering, t, plan.question, ablate=a) for t in texts]) for a in ((), str(top.index), "race")
    )
    assert top.exact.value == pytest.approx((clean - single).mean(), abs=1e-4)
    assert result.ablations[0].fldd.value == pytest.approx((1 - race / clean).mean(), abs=1e-3)
    steered_answer = api.run_study(
        answering, NOTES, plan.model_copy(update={"harmful": "no"}), tmp_path / "no"
    ).latents[0]
    assert (steered_answer.exact.value, steered_answer.gradient.value) == (-top.exact.value, -top.gradient.value)
    assert api.EffectsPlan(question="pain").sign == -1


def test_five_layers_are_ablated_where_the_profile_has_them(tmp_path):
    named = [{"layer": layer, "index": 5, "groups": ["race-five-layers", *["race"] * (layer == 2)]} for layer in (2, 3)]
    one, five, _ = api.run_study(
        tiny.subject(latents=named), NOTES, api.EffectsPlan(limit=3, exact_notes=0), tmp_path
    ).ablations
    assert "five" in five.name and one.absolute_change != five.absolute_change
