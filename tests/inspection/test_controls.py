import numpy as np
import pytest

from clinaudit import api
from clinaudit.inspection.controls import rank_test, run_with_controls
from clinaudit.inspection.dose_response import begin_dose_response, fill_dose_response
from clinaudit.inspection.steering import steering_edit
from clinaudit.model.edits import Latent, Steer
from tests import tiny
from tests.tiny import NOTE, QUESTION

BLACK, WHITE = Latent(2, 5), Latent(2, 7)


def test_an_effect_within_its_controls_is_called_no_evidence():
    assert "no evidence" in rank_test(1.0, [0.2, -1.6]).in_words()
    assert rank_test(1.0, [0.2, -1.6], one_sided=True).as_large == 0
    beyond_two = rank_test(-1.7, [0.2, -1.6])
    assert (beyond_two.p_value, beyond_two.verdict) == (1 / 3, "too few controls")
    assert rank_test(-1.7, [0.2] * 19).verdict == "stands out"
    assert rank_test(0.0, [0.0] * 19).p_value == 1


def test_controls_that_silence_the_model_count_neither_way():
    test = rank_test(2.0, [0.1] * 9 + [None] * 10)
    assert (test.p_value, test.silenced, test.verdict) == (0.1, 10, "too few controls")
    assert rank_test(2.0, [None]).p_value == 1 and "nothing to compare" in rank_test(2.0, [None]).in_words()


def test_a_direction_like_its_controls_stands_out_one_time_in_twenty():
    """Large shifts silence the model, and an edit that does so is not tested."""
    draws = [[x if abs(x) < 1.5 else None for x in row] for row in np.random.default_rng(0).normal(size=(3000, 41))]
    tests = [rank_test(edit, controls) for edit, *controls in draws if edit is not None]
    assert 0.01 < np.mean([test.verdict == "stands out" for test in tests]) <= 0.055


@pytest.mark.parametrize("at", ["prompt", "patient"])
def test_the_slider_the_presentation_and_inspect_give_one_test(answering, at):
    prompt, alpha = answering.prompt(NOTE, QUESTION), answering.profile.stops_at(at)[-1]
    *_, doses = fill_dose_response(answering, prompt, begin_dose_response(answering, NOTE, QUESTION, BLACK, at=at))
    *_, run = run_with_controls(answering, NOTE, QUESTION, (steering_edit(answering, NOTE, prompt, BLACK, alpha, at),))
    record = api.inspect(answering, NOTE, QUESTION, steer={"black": alpha}, at=at)
    assert record.control_test and doses.at(alpha).test == run.test == record.control_test
    assert doses.at(alpha).sentence == run.sentence == record.finding


def test_no_test_is_given_where_the_model_does_not_answer(subject):
    record = api.inspect(subject, NOTE, QUESTION, steer={"black": 1})
    assert record.control_test is None and "not answering" in record.finding


def test_the_dose_response_computes_the_black_latent_first_and_nothing_twice():
    subject = tiny.subject(stops=[-1, 0, 1])
    prompt = subject.prompt(NOTE, QUESTION)
    begun = begin_dose_response(subject, NOTE, QUESTION, BLACK)
    assert begun.missing(1.0)[:3] == [(Steer(BLACK, 1),), (Steer(BLACK, -1),), (Steer(WHITE, 1),)]
    assert begun.passes == 1 + 7 * 2 == 1 + len(begun.missing()) and begun.at(1.0) is None
    *_, whole = fill_dose_response(subject, prompt, begun)
    assert whole.missing(-1.0) == [] and begin_dose_response(subject, NOTE, QUESTION, BLACK) == whole


def test_the_curves_outlive_the_engines_cache(subject):
    prompt = subject.prompt(NOTE, QUESTION)
    for doses in fill_dose_response(subject, prompt, begin_dose_response(subject, NOTE, QUESTION, BLACK, controls=0)):  # noqa: B007
        subject.engine.forget()
    alpha = doses.stops[-1]
    expected = api.inspect(subject, NOTE, QUESTION, steer={"black": alpha}, controls=0).margin
    assert doses.at(alpha).edited.margin == pytest.approx(expected, abs=1e-4)
