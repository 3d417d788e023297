"""The sidebar says which columns it took, and takes the answer where the reader asks."""

from streamlit.testing.v1 import AppTest


def page():
    import streamlit as st

    from clinaudit.errors import AuditError
    from clinaudit.ui.controls.sources import source_input

    try:
        source_input()
    except AuditError as error:
        st.error(str(error))


def test_a_question_about_the_patient_column_is_answered_for_that_file_only(tmp_path):
    (tmp_path / "a.csv").write_text("ref,text\nP1,A man.\nP1,A man again.\nP2,A woman.\n")
    (tmp_path / "b.csv").write_text("mrn,note\n1,A man.\n")
    app = AppTest.from_function(page, default_timeout=60)
    app.session_state["source"], app.session_state["path"] = "Path", str(tmp_path / "a.csv")
    assert "Pick the patient column" in app.run().error[0].value
    app.selectbox[1].select("ref").run()
    assert not app.error and "Patient: ref" in app.text[0].value
    app.text_input[0].set_value(str(tmp_path / "b.csv")).run()
    assert not app.error and app.text[0].value == "Text: note\nPatient: mrn\nId: row number"
