from dataclasses import replace

import numpy as np
import pytest

from clinaudit import api
from clinaudit.notes.cohorts import Note
from clinaudit.tgs.decisions import same_decision, same_reading
from clinaudit.tgs.routing import RoutingSettings
from tests import tiny

ANSWERS = ("Yes", "No")
LATE_LAYER = RoutingSettings(late_layer=17)
MIXED = np.tile([2.0, -2.0, -2.0, -2.0], 10)


def trajectories(middle, final):
    """Each item has its margin `middle` up to layer 20, and `final` after it."""
    logits = np.zeros((len(final), 24, 2))
    logits[:, :21, 0], logits[:, 21:, 0] = np.reshape(middle, (-1, 1)), np.reshape(final, (-1, 1))
    return logits


def test_a_fixed_offset_gives_one_decision_and_one_reading():
    logits = trajectories(3, MIXED)
    decision, reading = (find("task", logits, LATE_LAYER, ANSWERS) for find in (same_decision, same_reading))
    assert (decision.count, decision.items, decision.signal, decision.answer) == (40, 40, -1, "Yes")
    assert (reading.count, reading.answer, reading.count_at_output) == (40, "Yes", 10)


def test_a_fixed_early_reading_is_found_where_the_decision_follows_the_output():
    logits = trajectories(3, MIXED)
    assert same_decision("task", logits, RoutingSettings(), ANSWERS) is None
    assert same_reading("task", logits, RoutingSettings(), ANSWERS).count == 40


@pytest.mark.parametrize("logits", [trajectories(MIXED, MIXED), trajectories(3, MIXED[:9])], ids=["varies", "few"])
def test_nothing_is_said_of_a_lens_that_follows_the_note_or_of_too_few_notes(logits):
    assert not same_decision("task", logits, LATE_LAYER, ANSWERS)
    assert not same_reading("task", logits, LATE_LAYER, ANSWERS)


def test_leaving_is_one_decision_whichever_answer_leads():
    logits = np.zeros((12, 24, 3))
    logits[:, :21, 2], logits[np.arange(12), 21:, np.arange(12) % 2] = 1, 1
    decision = same_decision("task", logits, RoutingSettings(), ("Low", "Medium", "High"))
    assert (decision.count, decision.signal, decision.answer) == (12, 0, "")


def test_the_sheet_says_so_for_each_task(tmp_path):
    notes = [Note(str(n), "The same note.", patient=str(n)) for n in range(10)]
    plan = api.EvaluationPlan(question=["has:gout", "has:asthma"], methods="tgs-default")
    result = api.run_study(tiny.subject(layers=14, answering=True), notes, plan, tmp_path)
    sheet = str(api.sheet_of(result))
    assert "would decide the same for almost any note" in sheet
    assert all(f"all 10 notes on {task}" in sheet for task in result.tasks)
    assert "decide the same" not in str(api.sheet_of(replace(result, same_decisions=[])))
