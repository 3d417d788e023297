"""The patient column is found or asked about, and no patient's identifier becomes a note's id."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinaudit.cli.cohorts import add_cohort, cohort_of
from clinaudit.cli.common import Parser
from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import UnclearColumn, open_cohort, read_texts
from tests.notes.cohorts.test_cohorts import read, zipped


def table(column, values):
    return f"{column},text\n" + "".join(f"{value},A man on day {day}.\n" for day, value in enumerate(values))


CODES = ["P1", "P2", "P1", "P3", "P2", "P3"]
NAMES = [
    "PAT_MRN_ID",
    "Patient MRN",
    "Patient Number",
    "patient_num",
    "study_id",
    "participant_id",
    "EMPI",
    "record_id",
]


@pytest.mark.parametrize("column", NAMES)
def test_usual_names_are_recognised(column):
    assert [note.patient for note in read("a.csv", table(column, CODES))] == CODES


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("ref", CODES),
        ("x", [70012, 70555, 70012, 81234]),
        ("ref", [101, 102, 103, 101, 102, 103]),
        ("id", [1, 1, 2, 2]),
        ("alias", ["ann", "ann", "bo", "bo", "cy", "cy"]),
        ("Patient Name", ["Ann Roe", "Bo Doe", "Ann Roe"]),
    ],
)
def test_an_unknown_column_that_repeats_is_asked_about(column, values):
    data = table(column, values)
    with pytest.raises(UnclearColumn, match="--patient none") as raised:
        read("a.csv", data)
    assert str(values[-1]) not in str(raised.value)
    assert [note.patient for note in read("a.csv", data, patient=column)] == list(map(str, values))
    assert {note.patient for note in read("a.csv", data, patient="none")} == {""}


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("valid", [0, 0, 1, 1]),
        ("asthma", [0, 0, 1, 1]),
        ("triage", [1, 3, 2, 3, 1, 2]),
        ("seen", ["2020-01-01", "2020-01-01", "2020-01-02"]),
        ("provider_id", CODES),
        ("study_id", ["TRIAL7"] * 3),
        ("patient_id", ["NA", "NULL", "NA"]),
    ],
)
def test_categories_dates_and_blanks_are_no_patients(column, values):
    assert {note.patient for note in read("a.csv", table(column, values))} == {""}


def test_ids_that_a_spreadsheet_rounded_are_refused():
    with pytest.raises(AuditError, match="has rounded mrn"):
        read("a.csv", table("mrn", ["1.23457E+11"] * 2))


@given(st.integers(10_000, 10**9), st.sampled_from(["{}", "{}-1", "note_{}"]))
def test_a_patients_identifier_is_never_a_note_id(mrn, pattern):
    assert read("a.csv", f"id,text\n{mrn},A man.\n", patient="id")[0].id == "1"
    assert read("a.csv", f"note_id,mrn,text\n{pattern.format(mrn)},{mrn},A man.\n")[0].id == "1"


@pytest.mark.parametrize(("layout", "by"), [("all/pt{}/day{}.txt", "folder"), ("pt{}_day{}.txt", "prefix")])
def test_files_are_grouped_by_their_paths_when_asked(tmp_path, layout, by):
    for patient, day in [(0, 0), (0, 1), (1, 0)]:
        (path := tmp_path / layout.format(patient, day)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"A man, {patient}, on day {day}.")
    with pytest.raises(UnclearColumn, match=f"--patient {by}"):
        list(open_cohort(tmp_path))
    with pytest.raises(UnclearColumn, match="no column nosuch"):
        list(open_cohort(tmp_path, patient="nosuch"))
    cohort = open_cohort(tmp_path, patient=by)
    assert [(note.id, note.patient) for note in cohort] == [("file 1", "pt0"), ("file 2", "pt0"), ("file 3", "pt1")]
    assert cohort.named_columns == [f"--patient={by}"]
    assert len(read_texts(tmp_path)) == 3


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.json", '{"Jo Roe": [{"text": "A man."}, {"text": "Again."}], "Al Doe": [{"text": "A woman."}]}'),
        ("a.zip", zipped({"p1/notes.csv": "text\nA man.\nAgain.\n", "p2/notes.csv": "text\nA woman.\n"})),
    ],
    ids=["keys", "folders"],
)
def test_notes_in_groups_are_asked_about(name, data):
    with pytest.raises(UnclearColumn, match="--patient none"):
        read(name, data)


def test_a_list_of_the_files_gives_their_patients_and_labels():
    listing = "file,mrn,asthma\na.txt,7001,Yes\n7001_b,7001,No\n"
    notes = read("a.zip", zipped({"list.csv": listing, "notes/a.txt": "A man.", "notes/7001_b.txt": "Again."}))
    assert [(note.id, note.patient, note.fields["asthma"]) for note in notes] == [
        ("file 2", "7001", "No"),
        ("notes/a.txt", "7001", "Yes"),
    ]


def test_a_command_says_which_columns_it_took(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text(table("PAT_MRN_ID", CODES))
    add_cohort(parser := Parser())
    cohort_of(parser.parse_args([str(path)]))
    assert capsys.readouterr().err == "Text: text. Patient: pat_mrn_id. Id: row number.\n"
