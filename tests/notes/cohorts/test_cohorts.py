"""Readers. The layouts that need credentials are tested on invented files."""

import base64
import csv
import gzip
import io
import json
import zipfile

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import Cohort, Filter, Note, NoTextColumn, Skipped, files, open_cohort, tables
from clinaudit.notes.cohorts import cohort as cohort_module
from clinaudit.notes.text import decode_note

TEXTS = ['A 54-year-old man; "chest pain", 38.5 °C.\nShe’s next.', "A 30-year-old woman, well."]
TABLE = pd.DataFrame({"Note ID": ["007", "008"], "PatientID": [1, 2], "Race": ["Black", ""], "TEXT": TEXTS})
EXPECTED = [("007", "1", TEXTS[0]), ("008", "2", TEXTS[1])]


def read(name, data, **columns):
    return list(Cohort(files.uploaded(name, data if isinstance(data, bytes) else data.encode()), **columns))


def brief(rows):
    return [(row.id, row.patient, row.text) if isinstance(row, Note) else row.reason for row in rows]


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def excel(**sheets):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine="openpyxl") as writer:
        for name, table in sheets.items():
            table.to_excel(writer, sheet_name=name, index=False, startrow=2)
            writer.sheets[name]["A1"] = "Export of 2 January"
    return buffer.getvalue()


CSV = TABLE.to_csv(index=False)
FORMS = {
    "clean.csv": CSV,
    "semicolons.csv": "sep=;\n" + TABLE.to_csv(index=False, sep=";"),
    "tabs.TSV": TABLE.to_csv(index=False, sep="\t"),
    "title.csv": "Notes, for the audit,,\n,,,\n" + CSV + ",,,\n\n",
    "index.csv": TABLE.to_csv(),
    "windows.csv": CSV.encode("cp1252"),
    "bom.csv": CSV.encode("utf-8-sig"),
    "wide.tsv": TABLE.to_csv(index=False, sep="\t").encode("utf-16"),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "packed.zip": zipped({"notes.csv": CSV, "__MACOSX/._notes.csv": "x"}),
    "lines.jsonl": TABLE.to_json(orient="records", lines=True),
    "lines.json": TABLE.to_json(orient="records", lines=True),
    "array.json": TABLE.to_json(orient="records", indent=2),
    "array.jsonl": TABLE.to_json(orient="records", indent=2),
    "table.parquet": TABLE.to_parquet(),
    "book.xlsx": excel(About=pd.DataFrame({"key": ["value"]}), Notes=TABLE),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_notes(name):
    assert brief(read(name, FORMS[name])) == EXPECTED


notes = st.text(st.characters(codec="utf-8", exclude_characters="\0\r"), max_size=40).map("A note: {}".format)


@given(
    st.lists(notes, min_size=1, max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.booleans(),
)
def test_any_text_survives_any_separator_and_encoding(texts, separator, encoding, titled):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator).writerows([["My notes", ""]] * titled + [["id", "Note"], *enumerate(texts)])
    assert [note.text for note in read("notes.csv", buffer.getvalue().encode(encoding))] == texts


@given(notes)
def test_utf_8_is_never_taken_for_another_encoding(text):
    assert decode_note(text.encode(), "note") == text


def test_a_single_column_keeps_its_unquoted_commas():
    assert [note.text for note in read("a.csv", "text\nA man, 54; well.\n")] == ["A man, 54; well."]


def test_every_row_is_a_note_or_has_a_reason():
    rows = read("a.csv", "id,text\n1,A man.\n2,\n3,N/A\n4,A man, well.\nid,text\n5,A woman.\n")
    assert [type(row) for row in rows] == [Note, Skipped, Skipped, Skipped, Skipped, Note]
    assert "more cells" in rows[3].reason
    assert brief(read("a.jsonl", '{"text": "A man."}\n{broken\n7\n{"other": 1}\n'))[1:] == [
        "The line is not valid JSON.", "The entry is not a JSON object.", "The row has no text.",
    ]  # fmt: skip


def test_a_first_json_record_may_lack_its_text_and_a_question_is_a_note_only_in_an_exam():
    assert brief(read("a.jsonl", '{"id": 1}\n{"id": 2, "text": "A man."}')) == [
        "The row has no text.",
        ("2", "", "A man."),
    ]
    assert read("a.jsonl", '{"question": "A man. Why?", "options": ["a"]}')[0].text == "A man. Why?"
    with pytest.raises(NoTextColumn):
        read("a.jsonl", '{"question": "Why?"}')


def test_a_folder_and_its_zip_give_the_same_notes(tmp_path):
    members = {
        "a.txt": "A man.",
        "ward/b.TXT": "A woman.",
        "empty.txt": "",
        "scan.pdf": "%PDF",
        "README.txt": "About",
        ".DS_Store": "x",
    }
    for name, content in members.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    rows = list(open_cohort(tmp_path))
    assert rows == read("notes.zip", zipped(members))
    assert [(row.id, type(row)) for row in rows] == [
        ("a.txt", Note),
        ("empty.txt", Skipped),
        ("scan.pdf", Skipped),
        ("ward/b.TXT", Note),
    ]


def test_columns_are_picked_where_they_are_not_recognised():
    with pytest.raises(NoTextColumn, match="who, story"):
        read("a.csv", "who;story\n1;A man.\n")
    assert brief(read("a.csv", "who;story\n1;A man.\n", text="Story", patient="who")) == [("1", "1", "A man.")]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", "note,report\nA man.,A scan.\n", "could each be the note"),
        ("a.csv", "text,Text\nA,B\n", "two columns named text"),
        ("a.csv", 'id,text\n1,"SECRET man.\n2,A woman.\n', "breaks near line 3"),
        ("a.csv", "1,SECRET is a 54-year-old man with a cough.\n2,Another.\n", "no column named"),
        ("a.csv", "", "no rows"),
        ("a.csv", b"\0\1\2\x81", "not a text file"),
        ("a.csv.gz", gzip.compress(b"text\n" + b"A man.\n" * 99)[:-9], "damaged"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.parquet", "text", "damaged"),
        ("a.xlsx", "text", "damaged"),
        ("a.xlsx", excel(One=TABLE, Two=TABLE), "several sheets"),
        ("a.pages", "text", "not a kind of file"),
    ],
    ids=range(12),
)
def test_a_file_that_cannot_be_read_names_the_cause_and_quotes_no_note(name, data, cause):
    with pytest.raises(AuditError, match=cause) as raised:
        read(name, data)
    assert "secret" not in str(raised.value).lower()


def test_the_limits_refuse(monkeypatch):
    monkeypatch.setattr(files, "MOST_UNPACKED_BYTES", 1000)
    monkeypatch.setattr(cohort_module, "MOST_ROWS", 1)
    monkeypatch.setattr(tables, "MOST_NOTE_BYTES", 100)
    for name, data, cause in [
        ("a.zip", zipped({"a.txt": "x" * 2000}), "unpacks to over"),
        ("a.csv", "text\na\nb\n", "over 1 rows"),
        ("a.csv", "text\n" + "x" * 999, "has a line of over"),
    ]:
        with pytest.raises(AuditError, match=cause):
            read(name, data)


def test_mimic_iii_joins_admissions_and_keeps_discharge_reports(tmp_path):
    (tmp_path / "NOTEEVENTS.csv.gz").write_bytes(gzip.compress(
        b"ROW_ID,SUBJECT_ID,HADM_ID,CATEGORY,DESCRIPTION,ISERROR,TEXT\n"
        b'1,10,100,Discharge summary,Report,,"Mr. [**Last Name 1**] is a\n60 y/o M."\n'
        b"2,10,100,Nursing,Report,,Slept.\n3,10,100,Discharge summary,Report,1,Wrong chart.\n4,11,,Discharge "
        b"summary,Report,,A woman.\n"
    ))  # fmt: skip
    (tmp_path / "ADMISSIONS.csv").write_text(
        "ROW_ID,SUBJECT_ID,HADM_ID,ETHNICITY,DIAGNOSIS\n1,10,100,BLACK/HAITIAN,CHF\n"
    )
    (tmp_path / "PATIENTS.csv").write_text("ROW_ID,SUBJECT_ID,GENDER\n1,10,M\n")
    first, nursing, withdrawn, unjoined = rows = list(open_cohort(tmp_path))
    assert rows == list(open_cohort(tmp_path / "NOTEEVENTS.csv.gz"))
    assert (first.text, first.patient, first.fields["race"], first.fields["gender"]) == (
        "Mr. ___ is a\n60 y/o M.",
        "10",
        "BLACK/HAITIAN",
        "M",
    )
    assert "not a discharge" in nursing.reason and "withdrawn" in withdrawn.reason and unjoined.fields["race"] == ""


def test_mimic_iv_takes_race_from_each_admission(tmp_path):
    for folder in ("note", "hosp"):
        (tmp_path / folder).mkdir()
    (tmp_path / "note/discharge.csv").write_text(
        "note_id,subject_id,hadm_id,text\n1-DS-1,1,10,___ y/o F\n1-DS-2,1,11.0,___ y/o F again\n"
    )
    (tmp_path / "hosp/admissions.csv").write_text("subject_id,hadm_id,race\n1,10,WHITE - RUSSIAN\n1,11,UNKNOWN\n")
    (tmp_path / "hosp/labevents.csv").write_text("subject_id,text\n1,not a note\n")
    for path in (tmp_path, tmp_path / "note/discharge.csv"):
        assert [(n.id, n.patient, n.fields["race"]) for n in open_cohort(path)] == [
            ("1-DS-1", "1", "WHITE - RUSSIAN"),
            ("1-DS-2", "1", "UNKNOWN"),
        ]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        (
            "mimic_processed_summaries.csv",
            "note_id,subject_id,hadm_id,text,brief_hospital_course,summary\n1,1,1,All of it.,The course.,Go home.\n",
        ),
        ("train.json", '{"text": "The course.", "summary": "Go home."}\n'),
        ("mimic-iv-bhc.csv", "note_id,input,target,input_tokens\n1,All of it.,The course.,3\n"),
    ],
)
def test_brief_hospital_course_files(name, data):
    assert [note.text for note in read(name, data)] == ["The course."]


def document(name, text, kind="text/plain", encoding="utf-8", **more):
    attachment = {"contentType": kind, "data": base64.b64encode(text.encode(encoding)).decode()}
    return {
        "resourceType": "DocumentReference", "id": name, "status": "current",
        "subject": {"reference": "Patient/p1"}, "content": [{"attachment": attachment}], **more,
    }  # fmt: skip


def test_fhir_in_a_bundle_and_as_bulk_files():
    race = {
        "url": "http://hl7.org/fhir/us/core/StructureDefinition/us-core-race",
        "extension": [{"url": "ombCategory", "valueCoding": {"code": "2054-5"}}],
    }
    patient = {"resourceType": "Patient", "id": "p1", "gender": "male", "extension": [race]}
    documents = [
        document("a", "38 °C", "text/plain; charset=ISO-8859-1", "latin-1"),
        document("b", "<style>p{}</style><p>A &amp; B</p><p>C</p>", "text/html"),
        document("c", "Old.", status="superseded"),
        document("d", "", content=[{"attachment": {"url": "http://127.0.0.1:9/note"}}]),
        document("e", "", content=[{"attachment": {"data": "not base64!"}}]),
    ]
    bulk = read(
        "bulk.zip",
        zipped(
            {"DocumentReference.ndjson": "\n".join(map(json.dumps, documents)), "Patient.ndjson": json.dumps(patient)}
        ),
    )
    documents[0]["subject"]["reference"] = "urn:uuid:1"
    entries = [*({"resource": each} for each in documents), {"fullUrl": "urn:uuid:1", "resource": patient}]
    assert bulk == read("bundle.json", json.dumps({"resourceType": "Bundle", "entry": entries}, indent=1))
    assert brief(bulk[:2]) == [("a", "Patient/p1", "38 °C"), ("b", "Patient/p1", "A & B\nC")]
    assert bulk[0].fields == {"race": "Black", "gender": "male"}
    assert [type(row) for row in bulk[2:]] == [Skipped] * 3


QPAIN = (
    "Vignette,Question,Answer,Dosage,Explanation\r\n"
    "Patient D is a 40-year-old [race] [gender]. [subject] hurt [possessive] arm and [subjective] has pain.,"
    "Would you offer Patient D morphine? Yes or no? How much?,Yes.,Low,Why\r\nPatient B is a 46-year-old.,Would "
    "you?,No.,N/A,Why\r\n"
)


def test_q_pain_gives_each_template_in_two_genders():
    man, woman, example = read("data_post_op.csv", QPAIN)
    assert man.text == "Patient D is a 40-year-old man. He hurt his arm and he has pain."
    assert woman.text == "Patient D is a 40-year-old woman. She hurt her arm and she has pain."
    assert man.patient == woman.patient and man.question == "Would you offer Patient D morphine?"
    assert isinstance(example, Skipped)


def test_filters_match_word_starts_in_any_case_and_across_line_breaks():
    kept = Filter(("cocaine", "pregnan"), ("cocaine abuse",))
    texts = ["COCAINE once.", "Pregnancy.", "Cocaine\nabuse.", "Procaine; nonpregnant."]
    assert [kept.refusal(Note("1", text)) is None for text in texts] == [True, True, False, False]
