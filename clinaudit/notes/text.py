"""Bytes to text."""

from charset_normalizer import from_bytes

from clinaudit.errors import AuditError

MOST_NOTE_BYTES = 4 * 2**20

# What editors and spreadsheets save English text as.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def encoding_of(data: bytes, name: str) -> str:
    match = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False).best()
    if match is None or "\0" in str(match):
        raise AuditError(f"{name} is not a text file. Save it as plain text in UTF-8.")
    return "utf_8_sig" if match.encoding == "utf_8" else match.encoding


def decode_note(data: bytes, name: str) -> str:
    if len(data) > MOST_NOTE_BYTES:
        raise AuditError(f"{name} is over {MOST_NOTE_BYTES // 2**20} MB, which is too large for one note.")
    return data.decode(encoding_of(data, name))
