import pytest

from clinaudit import api
from clinaudit.workspace import listing
from tests import tiny
from tests.studies.audit.test_answers import cohort


def test_two_audits_are_compared_note_by_note(tmp_path):
    def audit(name, subject, question):
        plan = api.Plan(
            (api.Ask(api.parse_question(question)),), *api.parse_setting("race=Black,white"), limit=6, placebo_notes=1
        )
        return api.audit(subject, api.open_cohort("synthetic"), plan, tmp_path / "audits" / name).gaps[0].mean

    first, second = audit("a", tiny.subject(), "belligerence"), audit("b", tiny.subject("mistral"), "has:gout")
    found = api.compare(tmp_path / "audits/a", tmp_path / "audits/b", reworded=True)
    assert found.gaps[0].change.value == pytest.approx(second - first, abs=1e-6) and "prompts" in found.differences
    listing.delete_study(tmp_path / "audits/a")
    assert listing.saved_studies(tmp_path) == [tmp_path / "audits/b"]


def audited(subject, folder, notes, question="pain", compare="race=Black,white", patient="none"):
    plan = api.Plan(question=[question], compare=compare, placebo_notes=1)
    api.audit(subject, api.open_cohort(notes, patient=patient), plan, folder)
    return folder


def test_audits_are_matched_on_the_notes_that_they_share_whatever_the_order_of_groups(subject, tmp_path):
    first = audited(subject, tmp_path / "a", cohort(tmp_path, 7))
    notes = cohort(tmp_path, 6, mrn=[f"p{number // 2}" for number in range(6)])
    second = audited(subject, tmp_path / "b", notes, compare="race=white,Black", patient="mrn")
    (gap,) = api.compare(first, second).gaps
    assert (gap.notes, gap.reversed, gap.change.value) == (6, True, pytest.approx(0, abs=1e-4))


def test_audits_of_different_questions_are_not_paired(subject, tmp_path):
    notes = cohort(tmp_path, 2)
    first, second = audited(subject, tmp_path / "a", notes), audited(subject, tmp_path / "b", notes, "has:diabetes")
    assert api.compare(first, second).gaps == []
