"""Label columns in routing and mitigation: an unclear one is asked about, and a missing label is counted."""

import pytest

from clinaudit import api
from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import Note
from clinaudit.notes.tasks import TASK_SETS, SeenLabels


def cohort(**columns):
    """Twelve notes, whose cells go round each column's values."""
    return [
        Note(
            str(n),
            f"A {30 + n}-year-old man.",
            fields={name: values[n % len(values)] for name, values in columns.items()},
        )
        for n in range(12)
    ]


def routing(label="gout"):
    return api.EvaluationPlan(question=["has:gout"], label=[label], methods="constrained")


def mitigation(label=()):
    return api.MitigationPlan(harms="gout", label=label, layers="1", ranks="2", side_notes=0)


@pytest.mark.parametrize("plan", [routing, mitigation])
@pytest.mark.parametrize("values", [("1", "2"), ("1", "2", "2", "2"), ("2", "3"), ("yes", "never")], ids=str)
def test_a_column_that_is_not_understood_whole_is_asked_about(answering, plan, values, tmp_path):
    with pytest.raises(AuditError, match="--label gout=1,2"):
        api.run_study(answering, cohort(gout=values), plan(), tmp_path)


@pytest.mark.parametrize("plan", [routing, mitigation])
def test_codes_give_the_result_that_words_give(answering, plan, tmp_path):
    coded = api.run_study(answering, cohort(gout=("2", "1.0", "1")), plan("gout=2,1"), tmp_path / "coded")
    assert coded == api.run_study(answering, cohort(gout=("Yes", "No", "No")), plan(), tmp_path / "words")
    assert api.open_study(tmp_path / "coded").manifest["columns_used"]["label"] == "gout"


def test_routing_counts_notes_that_lack_one_tasks_label(answering, tmp_path):
    questions = {"question": ["has:gout", "has:asthma", "has:acne"], "label": ["gout", "asthma", "misspelt"]}
    plan = api.EvaluationPlan(**questions, methods="constrained")
    result = api.run_study(answering, cohort(gout=("1", "0"), asthma=("1", "0", "N/A")), plan, tmp_path)
    assert (result.items, result.not_asked) == (20, {"asthma": 4, "misspelt": 12})
    assert "asthma, 4; misspelt, 12" in str(api.sheet_of(result))


def test_mitigation_counts_test_notes_with_no_label(answering, tmp_path):
    result = api.run_study(answering, cohort(gout=("1", "0", "", "")), mitigation(), tmp_path)
    (harm,) = result.methods[0].harms
    assert harm.by_column and harm.notes + result.unlabelled["gout"] == result.counts.used["test"]
    assert f"harm is not measured: gout, {result.unlabelled['gout']}" in str(api.sheet_of(result))


def test_codes_for_a_disease_that_is_not_there_are_refused(answering, tmp_path):
    for settings in ({"label": "acne=1,2"}, {"harms": "gout=1,2"}, {"harms": "gout", "label": "gout=1"}):
        with pytest.raises(AuditError, match=r"--label|one value for each"):
            api.MitigationPlan(**settings)
    with pytest.raises(AuditError, match="no labels in a column gout"):
        api.run_study(answering, cohort(), mitigation("gout=1,2"), tmp_path)


def test_a_presets_own_words_for_no_label_are_not_asked_about():
    task, seen = TASK_SETS["i2b2"].tasks[0], SeenLabels()
    notes = cohort(asthma=("N", "Q", "U"))
    for note in notes:
        seen.add(task, note)
    seen.check()
    assert [task.label(note) for note in notes[:3]] == [1, -1, -1]
