from dataclasses import replace

import numpy as np
import pytest

from clinaudit import api
from clinaudit.errors import AuditError
from clinaudit.inspection.latent_effects import estimated_effects
from clinaudit.model.engine.memory import OutOfMemory
from clinaudit.notes.attributes import SubstitutionTable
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


@pytest.mark.parametrize("compare", ["gender=female,male", "age=young,old"])
def test_another_attribute_is_never_given_the_race_latents(answering, compare, tmp_path):
    table = SubstitutionTable(("young", "old"), (("year-old", "decade-old"),)) if "age" in compare else None
    plan = api.EffectsPlan(limit=3, top=2, exact_notes=1, compare=compare, table=table)
    result = api.run_study(answering, NOTES, plan, tmp_path)
    assert result.ablations == [] and [latent.race for latent in result.latents] == [False, False]
    sheet = str(api.sheet_of(result))
    assert f"no latents for {plan.attribute.name}" in sheet and "race" not in sheet


def test_an_attributes_own_latents_are_ablated(tmp_path):
    named = [{"layer": 2, "index": 5, "groups": ["race"]}, {"layer": 2, "index": 7, "groups": ["gender"]}]
    plan = api.EffectsPlan(limit=2, top=0, exact_notes=0, compare="gender=female,male")
    result = api.run_study(tiny.subject(answering=True, latents=named), NOTES, plan, tmp_path)
    assert [latent.index for latent in result.latents] == [7]
    assert [ablation.name for ablation in result.ablations] == ["gender latents, one layer", "random directions"]
    assert "With the gender latents ablated" in api.sheet_of(result).verdicts[0]


def test_a_note_that_runs_out_of_memory_is_skipped_and_counted(answering, tmp_path, monkeypatch):
    long_note = replace(NOTES[3], text=NOTES[3].text + " pain" * 300)

    def short_of_memory(engine, dictionary, prompt, layer):
        if len(prompt.ids) > 300:
            raise OutOfMemory("The device ran out of memory.")
        return estimated_effects(engine, dictionary, prompt, layer)

    monkeypatch.setattr("clinaudit.studies.effects.study.estimated_effects", short_of_memory)
    plan = api.EffectsPlan(top=1)
    result = api.run_study(answering, [*NOTES[:3], long_note], plan, tmp_path / "long")
    without = api.run_study(answering, NOTES[:3], plan, tmp_path / "without")
    assert result.counts.skipped == {"Its gradients do not fit in the device's memory.": 1}
    assert (result.counts.used, result.exact_notes) == ({"all": 3}, 3)
    assert result.gap.value == pytest.approx(without.gap.value, abs=1e-5)
    with pytest.raises(AuditError, match="No note's gradients fit"):
        api.run_study(answering, [replace(n, text=n.text + " pain" * 300) for n in NOTES[:2]], plan, tmp_path / "all")
