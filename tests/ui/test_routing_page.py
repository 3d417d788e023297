from clinaudit import api
from clinaudit.notes.cohorts import Note
from clinaudit.paths import home
from tests import tiny
from tests.lenses import with_lens
from tests.ui.pages import open_page, widget


def test_the_page_offers_both_lenses_and_warns_of_a_constant_decision(monkeypatch):
    subject = with_lens(tiny.subject(layers=14, answering=True))
    notes = [Note(str(n), "The same note.", patient=str(n)) for n in range(10)]
    plan = api.EvaluationPlan(question="has:gout", methods="tgs-default", lens="fitted")
    api.run_study(subject, notes, plan, home() / "audits/constant")
    app = open_page(monkeypatch, subject, "Routing")
    assert widget(app, "selectbox", "Lens").options == ["logit", "fitted"]
    shown = " ".join(element.proto.body for element in app.get("html"))
    assert "would decide the same" in shown and "on the fitted lens" in shown
