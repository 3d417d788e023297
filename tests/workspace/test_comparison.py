import pytest

from clinaudit import api
from clinaudit.workspace import listing
from tests import tiny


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
