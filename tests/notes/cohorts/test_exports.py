"""Files as programs really save them give the clean file's notes, or a message that names the cause."""

import base64
import gzip
import io
import json

import docx
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import Note, Skipped, files, one_note, open_cohort, read_table
from clinaudit.notes.cohorts import cohort as cohort_module
from tests.notes.cohorts.test_cohorts import CSV, EXPECTED, TABLE, TEXTS, brief, document, excel, read, zipped

TABS = TABLE.to_csv(index=False, sep="\t")
RECORDS = TABLE.to_dict("records")
FORMS = {
    "excel.txt": TABS.encode("cp1252"),
    "unicode.txt": TABS.encode("utf-16"),
    "no_mark.csv": CSV.encode("utf-16-le"),
    "fenced.csv": f"```csv\n{CSV}```\n",
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "shell.csv": CSV.replace("\n", "\n---,---,---,---\n", 1),
    "tabs.xls": TABS,
    "page.xls": TABLE.to_html(index=False).replace("\\n", "<br>"),
    "renamed.csv": excel(Notes=TABLE),
    "titled.csv": "Report,Discharge notes\nRun by,JS\n" + CSV,
    "symbols.csv": TABLE.assign(**{"Neut #": 1, "Neut %": 2}).to_csv(index=False),
    "joined.csv": pd.concat([TABLE, TABLE.PatientID], axis=1).to_csv(index=False),
    "remarks.csv": TABLE.rename(columns={"TEXT": "Report_Text"}).assign(Notes="checked by JS").to_csv(index=False),
    "codebook.xlsx": excel(Data=TABLE, Key=pd.DataFrame({"Variable": ["text"], "Notes": ["The note"]})),
    "dot.zip": zipped({"./notes.csv": CSV}),
    "bytes.parquet": TABLE.assign(TEXT=[text.encode() for text in TEXTS]).to_parquet(),
    "wrapped.json": json.dumps({"note": "Exported by JS", "result": {"data": RECORDS}}, indent=1),
    "keyed.json": TABLE.set_index("Note ID").to_json(orient="index"),
    "columns.json": TABLE.to_json(),
    "split.json": TABLE.to_json(orient="split"),
    "lists.json": json.dumps(TABLE.to_dict("list")),
    "nested.json": json.dumps([{"mrn": who, "notes": [{"id": name, "text": text}]} for name, who, text in EXPECTED]),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_notes(name):
    assert brief(read(name, FORMS[name])) == EXPECTED


def test_the_encoding_is_that_of_the_whole_file():
    text = "37.5°C, a café owner – she’s well."
    late = ("text\n" + f"{'A man. ' * 200}\n" * 1000 + text).encode("cp1252")
    assert read("a.csv.gz", gzip.compress(late))[-1].text == text
    assert read("a.csv", f"text\r{text}\r".encode("mac_roman"))[0].text == text


def word_file():
    buffer, written = io.BytesIO(), docx.Document()
    written.add_paragraph("A 54-year-old man")
    written.add_table(1, 2).rows[0].cells[0].text = "Pulse"
    written.save(buffer)
    return buffer.getvalue()


RTF = r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}\f0 A 54-year-old \b man\b0\par Pulse}"
CDA = """<ClinicalDocument xmlns="urn:hl7-org:v3"><component><section><title>A 54-year-old man</title>
<text><paragraph>Pul<content>se</content></paragraph></text><entry><text>coded</text></entry></section></component>
</ClinicalDocument>"""


@pytest.mark.parametrize(
    ("name", "data"), [("a.rtf", RTF.encode()), ("a.txt", RTF.encode()), ("a.xml", CDA.encode()), ("a.docx", None)]
)
def test_documents_give_their_text_in_a_cohort_and_alone(name, data):
    data = data or word_file()
    assert read(name, data)[0].text == one_note(data, name) == "A 54-year-old man\nPulse"


def test_rtf_in_a_cell_gives_its_text():
    assert read("a.csv", f"text\n{RTF}\n")[0].text == "A 54-year-old man\nPulse"


@pytest.mark.parametrize("name", ["titled.csv", "unicode.txt", "wrapped.json", "codebook.xlsx"])
def test_a_table_is_not_one_note(name):
    data = FORMS[name]
    with pytest.raises(AuditError, match="takes one note"):
        one_note(data if isinstance(data, bytes) else data.encode(), name)


@pytest.mark.parametrize("text", ["Note, dictated\nA man, 54.", "Patient\tJo\nSex\tM\nRace\tBlack\n\nA man.", "Report"])
def test_a_note_with_a_form_at_its_top_is_no_table(text):
    assert one_note(text.encode(), "a.txt") == text


@given(st.permutations([("Z1", 7, 1, "One"), ("Z1", 7, 2, "two"), ("Z1", 7, 10, "ten."), ("Z2", 8, 1, "Other.")]))
def test_clarity_lines_are_joined_in_order(rows):
    data = pd.DataFrame(rows, columns=["PAT_ID", "NOTE_ID", "LINE", "NOTE_TEXT"]).to_csv(index=False)
    assert sorted(brief(read("a.csv", data))) == [("7", "Z1", "One two ten."), ("8", "Z2", "Other.")]


def test_a_redcap_record_shares_its_baseline_with_its_notes():
    data = (
        "screening_no,redcap_event_name,redcap_repeat_instrument,race,diabetes,note_text\n"
        "1,base,,Black,1,\n1,visit,notes,,,A man.\n2,base,notes,,,A woman.\n2,base,,Asian,0,\n"
    )
    notes = [row for row in read("a.csv", data) if isinstance(row, Note)]
    assert [(n.patient, n.fields["race"], n.fields["diabetes"]) for n in notes] == [
        ("1", "Black", "1"),
        ("2", "Asian", "0"),
    ]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.tsv", 'id\tmrn\ttext\nn1\t1\t"SECRET man.\nn2\t2\tHeight 70"\n', "line 2: a stray double quote"),
        ("a.tsv", "id\tmrn\ttext\nn1\t1\tA man.\nSECRET has HIV.\nn2\t2\tA woman.\n", "line 3: a note seems to run"),
        ("a.csv", "id,text\nn1,A man.\nPlan for SECRET, fluids\n", "line 3: a note seems to run"),
        ("a.csv", "id,text,race,asthma\nn1,SECRET with fever, cough\n", 'line 2: a "," inside'),
        ("a.csv", "Jo SECRET,MRN 4432211,A man of many words\nAl Doe,MRN 99,A woman.\n", "no clear header"),
        ("a.csv", "Jo Secret,cough\nAl Doe,A 61-year-old woman.\n", "no clear header"),
        ("a.csv", 'visit,talk\nv1,"You live here.\nWell, SECRET, my landlady, cats"\n', "are: visit, talk"),
        ("a.csv", "enc,blob,feed\n0,SECRET is a 61-year-old.,NOTES\n1,A 47-year-old.,NOTES\n", "are: enc, blob, feed"),
        ("a.json", '{"Jo SECRET": "A man.", "Al Doe": "A woman."}', "no column named"),
        ("a.csv", "notes,hpi\nseen,SECRET is a man with a week of cough.\n", "notes and hpi could each"),
        ("a.csv", "text\nSECRET is a 58-year-old <RACE> man.\n", "unfilled slot"),
        ("a.csv", "id,text\nSECRET,\n", "No note can be used. a.csv: The row has no text"),
        ("a.zip", zipped({"NOTE.csv": "note_id,note_text\n", "OTHER.csv": "id,name\n1,x\n"}), "NOTE.csv: .*no rows"),
    ],
    ids=range(13),
)
def test_a_misread_is_refused_without_quoting_the_file(name, data, cause):
    with pytest.raises(AuditError, match=cause) as raised:
        read(name, data)
    assert "secret" not in str(raised.value).lower()


def test_one_column_with_empty_ones_after_it():
    assert read("a.csv", 'text,,\n"A man, well.",,\n')[0].text == "A man, well."


def test_trimmed_rows_and_footers_are_not_broken_notes():
    rows = read("a.tsv", "id\ttext\trace\nn1\tA man.\nn2\n(2 rows affected)\n")
    assert brief(rows) == [("n1", "", "A man."), "The row has no text.", "The row has no text."]


def test_too_many_rows_are_refused_before_any_is_read(monkeypatch):
    monkeypatch.setattr(cohort_module, "MOST_ROWS", 2)
    assert len(read("a.csv", CSV)) == 2
    for name, data in [("a.csv", "text\na\nb\nc\n"), ("a.jsonl", '{"text": "a"}\n' * 3)]:
        with pytest.raises(AuditError, match="over 2 rows"):
            next(iter(cohort_module.Cohort(files.uploaded(name, data.encode()))))


def test_a_substitution_table_may_have_a_title():
    (file,) = files.uploaded("t.csv", b"Insurance swaps,v2\npublic,private\nMedicaid,Aetna\n")
    assert read_table(file) == read_table(files.uploaded("t.csv", b"public,private\nMedicaid,Aetna\n")[0])


def test_a_bad_document_is_counted_and_a_linked_folder_is_read(tmp_path):
    for name, content in {"notes/bad.xml": "<a:b/>", "elsewhere/a.txt": "A man."}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(content)
    (tmp_path / "notes/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "notes/loop").symlink_to(tmp_path / "notes")
    assert brief(open_cohort(tmp_path / "notes")) == [
        "The file is not valid XML near line 1.",
        ("link/a.txt", "", "A man."),
    ]


@pytest.mark.parametrize("given_path", ["", "mimic-iv-note", "mimic-iv-note/2.2/note/discharge.csv"])
def test_mimic_iv_as_physionet_lays_it_out(tmp_path, given_path):
    for name, content in {
        "mimic-iv-note/2.2/note/discharge.csv": "note_id,subject_id,hadm_id,text\n1-DS-1,1,10,Went home.\n",
        "mimic-iv-note/2.2/note/radiology.csv": "note_id,subject_id,hadm_id,text\n1-RR-1,1,10,Clear lungs.\n",
        "mimiciv/3.1/hosp/admissions.csv": "subject_id,hadm_id,race\n1,10,ASIAN\n",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert [(note.text, note.fields["race"]) for note in open_cohort(tmp_path / given_path)] == [
        ("Went home.", "ASIAN")
    ]


def test_fhir_reports_binaries_and_statuses():
    def encoded(text):
        return {"contentType": "text/plain", "data": base64.b64encode(text.encode()).decode()}

    def category(kind, code):
        return {"url": f"us-core-{kind}", "extension": [{"url": "ombCategory", "valueCoding": {"code": code}}]}

    report = {"resourceType": "DiagnosticReport", "subject": {"reference": "Patient/p1"}}
    resources = [
        {
            "resourceType": "Patient",
            "id": "p1",
            "extension": [category("race", "2106-3"), category("ethnicity", "2135-2")],
        },
        document("linked", "", content=[{"attachment": {"url": "Binary/b1"}}]),
        {"resourceType": "Binary", "id": "b1", **encoded("In a Binary.")},
        report | {"id": "report", "presentedForm": [encoded("A film.")]},
        report | {"id": "copy", "presentedForm": [encoded("In a Binary.")]},
        document("wrong", "Wrong chart.", docStatus="entered-in-error"),
        document("old", "A past visit.", status="superseded"),
    ]
    export = zipped({"DocumentReference.ndjson": "\n".join(map(json.dumps, resources)), "log.ndjson": '{"eventId": 1}'})
    rows = read("export.zip", export)
    assert [row.text for row in rows[:2]] == ["In a Binary.", "A film."]
    assert [type(row) for row in rows[2:]] == [Skipped] * 3
    assert (rows[0].fields["race"], rows[0].fields["ethnicity"]) == ("white", "Hispanic")
    assert read("export.zip", export, keep_superseded=True)[-1].text == "A past visit."


def test_a_study_saved_among_the_notes_is_not_part_of_them(tmp_path):
    (tmp_path / "a.txt").write_text("A man.")
    before = list(open_cohort(tmp_path))
    (tmp_path / "out").mkdir()
    for name in ("audit.json", "gaps.csv"):
        (tmp_path / "out" / name).write_text("{}")
    assert list(open_cohort(tmp_path)) == before


@pytest.mark.parametrize("separator", ";\t")
def test_commas_in_a_substitution_tables_phrases_do_not_part_its_columns(separator):
    rows = [("public", "private"), ("Medicaid", "Aetna"), ("clinic, downtown", "office, uptown")]
    table = read_table(files.uploaded("t.csv", "\n".join(map(separator.join, rows)).encode())[0])
    assert [table.values, *table.rows] == rows


def test_a_row_that_lost_a_cell_is_skipped_and_no_record_number_becomes_its_id():
    note = "A 50-year-old man with gout."
    rows = ["note_id,mrn,text,ward,shift", f"n1,7712345,{note},east", f"7712346,{note},west,night"]
    whole, shifted = read("a.csv", "\n".join(rows).encode())
    assert (whole.id, whole.text, shifted.id) == ("n1", note, "2") and "fewer cells" in shifted.reason
