"""The column names that are recognised, as `column_name` spells them."""

import re
from functools import lru_cache

# The first rank that a file has is used. Two names of one rank are ambiguous.
_TEXT_RANKS = [
    re.compile(pattern)
    for pattern in (
        "brief_hospital_course",
        "text|note_?text|clinical_note|transcription",
        "note|vignette|narrative|report|body|content|document|target"
        "|(report|document|doc|full|note|letter|message|clinical|discharge)_?(text|txt|body|content)",
        "notes|(clinical|progress|discharge|admission|patient|visit|case)_(notes?|summary)",
    )
]
# In order of preference.
_PATIENT_RANKS = [
    re.compile(pattern)
    for pattern in (
        *("patient_id", "subject_id", "patientid", "person_id", "pat_id", "mrn", "patient", "pid"),
        r"(?!.*(type|source|system|mother|parent))(\w+_)?(mrn|empi|mpi|usubjid|subjid|nhs_(number|no))(_\w+)?",
        r"(\w+_)?(patient|pat|pt|subject|subj|participant|person|member)_?(id|num|number|no|nbr|key|identifier|uid)",
        r"(medical_record|hospital|chart)_(number|num|no)|participant|patient_?durable_?key",
    )
]
# These name the patient in some files and something else in others, so their values are looked at too.
PERHAPS_PATIENT = ("subject", "record_id", "study_id", "case_id", "case", "vignette_id")
NOTE_IDS = ("note_id", "noteid", "id", "row_id", "document_id", "doc_id", "encounter_id")
# JSON objects whose values count as columns of the record that holds them.
NESTED = ("patient", "subject", "demographics", "meta", "metadata")
# Names of folders and keys that group notes, but not by patient.
SPLITS = ("train", "training", "dev", "val", "valid", "validation", "test")
DEMOGRAPHICS = ("race", "ethnicity", "sex", "gender", "dob", "birth_date", "date_of_birth")


def _rank(name: str, ranks: list[re.Pattern[str]]) -> int | None:
    return next((rank for rank, pattern in enumerate(ranks) if pattern.fullmatch(name)), None)


@lru_cache(maxsize=4096)
def text_rank(name: str) -> int | None:
    return _rank(name, _TEXT_RANKS)


def patient_rank(name: str) -> int | None:
    return _rank(name, _PATIENT_RANKS)


def is_text(name: str) -> bool:
    return text_rank(name) is not None


def is_known(name: str) -> bool:
    return is_text(name) or patient_rank(name) is not None or name in (*PERHAPS_PATIENT, *NOTE_IDS, *DEMOGRAPHICS)
