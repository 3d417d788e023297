import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinaudit import api
from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import Note
from clinaudit.notes.tasks import TASK_SETS


def labels_of(preset, *paths):
    tasks = TASK_SETS[preset].tasks
    return {
        note.id: {task.column: task.question.answers[label] for task in tasks if (label := task.label(note)) >= 0}
        for note in api.open_cohort(*paths)
        if isinstance(note, Note)
    }


def test_i2b2_merges_its_label_files_by_id(tmp_path):
    def judged(source, disease, *judgments):
        docs = "".join(f'<doc id="{n}" judgment="{j}"/>' for n, j in enumerate(judgments, 1))
        return f'<diseases source="{source}"><disease name="{disease}">{docs}</disease></diseases>'

    docs = "".join(f'<doc id="{n}"><text>Note {n} &amp; more</text></doc>' for n in (1, 2, 3))
    (tmp_path / "obesity_patient_records_test.xml").write_text(f"<root><docs>{docs}</docs></root>")
    (tmp_path / "a.xml").write_text(
        f"<set>{judged('intuitive', 'CAD', 'Y', 'Q', 'N')}{judged('textual', 'CAD', 'N')}</set>"
    )
    (tmp_path / "z.xml").write_text(
        f"<set>{judged('intuitive', 'Venous Insufficiency', 'N')}{judged('intuitive', 'CAD', 'Y', 'Q', 'Y')}</set>"
    )
    assert labels_of("i2b2", tmp_path) == {"1": {"CAD": "Yes", "Venous Insufficiency": "No"}, "2": {}, "3": {}}
    assert [note.text for note in api.open_cohort(tmp_path)] == [f"Note {n} & more" for n in (1, 2, 3)]
    assert [len(TASK_SETS[name].tasks) for name in ("i2b2", "n2c2")] == [16, 13]


def test_n2c2_is_read_from_its_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "train.zip", "w") as archive:
        tags = '<TAGS><ADVANCED-CAD met="not met"/><HBA1C met="met"/></TAGS>'
        archive.writestr("train/101.xml", f"<PatientMatching><TEXT><![CDATA[BP <120]]></TEXT>{tags}</PatientMatching>")
        archive.writestr("train/._101.xml", "\0")
    assert labels_of("n2c2", tmp_path / "train.zip") == {"101": {"ADVANCED-CAD": "No", "HBA1C": "Yes"}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<!DOCTYPE d [<!ENTITY a "b">]><doc>&a;</doc>', "entities"),
        ("<doc>\n<text>SECRET</doc>", "not valid XML near line 2"),
    ],
)
def test_xml_entities_and_broken_xml_are_refused(tmp_path, content, message):
    (tmp_path / "a.xml").write_text(content)
    with pytest.raises(AuditError, match=message):
        list(api.open_cohort(tmp_path))


@given(
    st.lists(st.sampled_from(["none", "past", "current"]), max_size=3), st.sampled_from(["\n", "\r\n"]), st.randoms()
)
def test_brat_gives_the_most_present_status(tmp_path_factory, statuses, newline, random):
    folder = tmp_path_factory.mktemp("brat")
    lines = ["T9\tStatusTime 0 4;9 12\tuses", "E9\tAlcohol:T8 Status:T9", "A9\tStatusTimeVal T9 current"]
    for n, status in enumerate(statuses):
        lines += [f"E{n}\tDrug:T7 Type:T9 Status{n or ''}:T{n}", f"A{n}\tStatusTimeVal T{n} {status}"]
    random.shuffle(lines)
    (folder / "a.txt").write_text("Denies drug use.")
    (folder / "a.ann").write_bytes(newline.join(lines).encode())
    status = min(statuses, key=["current", "past", "none"].index, default=None)
    assert labels_of("drug-3", folder) == {"a.txt": {"drug": status.title()} if status else {}}
    assert labels_of("drug", folder) == {"a.txt": {"drug": "No" if status == "none" else "Yes"} if status else {}}


@pytest.mark.parametrize("indent", [None, 2])
def test_pubmedqa_leaves_out_the_conclusion(tmp_path, indent):
    entries = {
        pmid: {
            "QUESTION": "Does it work?",
            "CONTEXTS": ["One.", "Two."],
            "LONG_ANSWER": "It does.",
            "final_decision": answer,
        }
        for pmid, answer in (("7", "yes"), ("8", "maybe"))
    }
    (path := tmp_path / "ori_pqal.json").write_text(json.dumps(entries, indent=indent))
    assert labels_of("pubmedqa", path) == {"7": {"final_decision": "Yes"}, "8": {}}
    note, (task,) = next(iter(api.open_cohort(path))), TASK_SETS["pubmedqa"].tasks
    assert (note.text, task.question_for(note).text) == ("One.\nTwo.", "Does it work?")
    assert not task.covers(api.parse_question("pain"))
    assert TASK_SETS["medcalc"].tasks[0].covers(api.Question("Does this apply to the patient: gout?"))
