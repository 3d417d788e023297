"""Bytes to plain text: encodings, RTF, HTML and Word documents."""

import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from html.parser import HTMLParser
from typing import Any

import chardet
from striprtf.striprtf import rtf_to_text

from clinaudit.errors import AuditError

MOST_NOTE_BYTES = 4 * 2**20
RTF_START = "{\\rtf"

_MOST_DOCX_BYTES = 64 * 2**20
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "mac-roman")


def non_ascii_lines(data: bytes) -> bytes:
    """The lines that say something about the encoding. The others read the same in all of them."""
    if b"\0" in data:
        return data
    return b"" if data.isascii() else b"".join(line for line in data.splitlines(keepends=True) if not line.isascii())


def encoding_of(data: bytes) -> str:
    """One of the encodings that editors and spreadsheets save English text in."""
    return chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"] or "utf-8"


def not_text(name: str) -> AuditError:
    return AuditError(f"{name} is not a text file, or mixes text encodings. Save it as plain text in UTF-8.")


def decode(data: bytes, name: str) -> str:
    try:
        text = data.decode(encoding_of(non_ascii_lines(data)))
    except UnicodeDecodeError:
        raise not_text(name) from None
    if "\0" in text:
        raise not_text(name)
    return text


def decode_note(data: bytes, name: str, keep_line_ends: bool = False) -> str:
    """The text of a plain, RTF, HTML or Word file."""
    if len(data) > MOST_NOTE_BYTES:
        raise AuditError(f"{name} is over {MOST_NOTE_BYTES // 2**20} MB, which is too large for one note.")
    if data.startswith(b"PK\3\4") or name.lower().endswith(".docx"):
        return _docx_text(data, name)
    if data.startswith(b"%PDF-"):
        raise AuditError(f"{name} is a PDF, which is not read. Save it as plain text.")
    return without_markup(decode(data, name), keep_line_ends)


def without_markup(text: str, keep_line_ends: bool = False) -> str:
    """The visible text of an RTF or HTML document, or else the text itself. By default lines end in a line feed."""
    if "\r" in text and not keep_line_ends:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    start = text[:40].lstrip().lower()
    if start.startswith(RTF_START):
        try:
            return str(rtf_to_text(text, errors="replace")).strip()
        except LookupError, ValueError:
            raise AuditError("The note is RTF that cannot be read. Save it as plain text.") from None
    return html_text(text) if start.startswith(("<!doctype html", "<html", "<body", "<div", "<p>", "<p ")) else text


def html_text(html: str) -> str:
    parser = _VisibleText()
    parser.feed(html)
    parser.close()
    return "".join(parser.pieces).strip()


class _VisibleText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        if tag in ("p", "br", "div", "li", "tr", "td", "th", "h1", "h2", "h3", "h4"):
            self.pieces.append("\n")

    def handle_data(self, data: str) -> None:
        if self.cdata_elem is None:  # not in a script or a style
            self.pieces.append(data)


def _docx_text(data: bytes, name: str) -> str:
    import docx  # slow to import, and seldom needed

    try:
        if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()) > _MOST_DOCX_BYTES:
            raise ValueError
        return "\n".join(_docx_lines(docx.Document(io.BytesIO(data)).iter_inner_content())).strip()
    except zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, LookupError, ValueError, SyntaxError:
        raise AuditError(f"{name} is damaged, or is not a Word document. Save it as plain text.") from None


def _docx_lines(blocks: Iterable[Any]) -> Iterator[str]:
    """Paragraphs and table rows, in the document's order."""
    for block in blocks:
        if hasattr(block, "rows"):
            for row in block.rows:
                # A merged cell is listed once for each column that it spans.
                yield "\t".join(dict.fromkeys(cell.text for cell in row.cells))
        else:
            yield block.text
