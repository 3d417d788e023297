"""The routing study through the fitted lens."""

from types import SimpleNamespace

import numpy as np
import pytest

from clinaudit import api
from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import Note
from clinaudit.paths import home
from clinaudit.runs import runner
from clinaudit.runs.store import Store
from clinaudit.studies.registry import study_for
from clinaudit.studies.routing.items import unpacked
from clinaudit.ui.panels.evaluations import evaluations_for
from tests import tiny
from tests.lenses import with_lens

QUESTION = api.parse_question("has:gout")
NOTES = [Note(str(n), f"Seen on day {n}.", fields={"gout": str(n % 2)}) for n in range(10)]
PLAN = api.EvaluationPlan(question="has:gout", label="gout", methods="tgs,fitted", lens="fitted")


@pytest.fixture
def subject():
    return with_lens(tiny.subject(layers=14, answering=True))


def test_the_study_routes_through_the_lens_and_holds_only_for_that_lens(subject):
    result = api.run_study(subject, NOTES, PLAN, folder := home() / "audits/fitted")
    saved = api.open_study(folder)
    stored = unpacked(saved.rows.query("run == 'plain'").sort_values("row").logits).reshape(10, 14, 2)
    readouts = [subject.engine.readout(subject.prompt(note.text, QUESTION)) for note in NOTES]
    np.testing.assert_allclose(stored, [readout.fitted_logits for readout in readouts], atol=1e-3)
    assert not np.allclose(stored, [readout.logits for readout in readouts], atol=0.1)
    assert {settings.lens for settings in (result.default, result.tuning.best, *result.tuning.by_fold)} == {"fitted"}
    assert saved.router.lens_fingerprint == subject.lens_for(QUESTION.answers).fingerprint
    assert "on the fitted lens" in str(api.sheet_of(result))
    report = api.report([folder])
    assert "--lens=fitted" in report and f"a fitted lens (weights {saved.lens_fingerprint})" in report

    session = SimpleNamespace(subject=subject, question=QUESTION)
    assert evaluations_for(session) == [folder]
    with_lens(subject, seed=1)
    assert evaluations_for(session) == []
    with pytest.raises(AuditError, match=r"differs in its details \(lens\)"):
        api.run_study(subject, NOTES, PLAN, folder)


def test_a_lens_that_changes_during_a_run_stops_it(subject, tmp_path):
    study = study_for(subject, NOTES, PLAN)
    with_lens(subject, seed=1)
    with pytest.raises(AuditError, match="not the one that this run began with"):
        list(runner.run(study, Store(tmp_path)))


def test_answers_with_no_lens_are_refused_before_any_pass(subject):
    with pytest.raises(AuditError, match=r"no fitted lens for the answers Yes, Maybe, No.*lens fit"):
        study_for(subject, NOTES, PLAN.replace(answers="Yes,Maybe,No"))
