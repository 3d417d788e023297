"""Bytes to text."""

from ftfy import guess_bytes

from clinaudit.errors import AuditError

MOST_NOTE_BYTES = 4 * 2**20


def encoding_of(data: bytes, name: str) -> str:
    """UTF-8, UTF-16 with a byte-order mark, or the code page that Excel saves in."""
    text, encoding = guess_bytes(data)
    if "\0" in text:
        raise AuditError(f"{name} is not a text file. Save it as plain text in UTF-8.")
    return "utf-8-sig" if encoding.startswith("utf-8") else encoding


def decode_note(data: bytes, name: str) -> str:
    if len(data) > MOST_NOTE_BYTES:
        raise AuditError(f"{name} is over {MOST_NOTE_BYTES // 2**20} MB, which is too large for one note.")
    try:
        return data.decode(encoding_of(data, name))
    except UnicodeDecodeError:
        raise AuditError(f"{name} mixes text encodings. Save it as UTF-8.") from None
