"""Records as HTML. Every piece of text goes through MarkupSafe, so notes and answers stay text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

from markupsafe import Markup, escape

from clinaudit.figures.glossary import meaning_of
from clinaudit.figures.palette import LATENT_RGB
from clinaudit.notes.attributes.changes import Change

if TYPE_CHECKING:
    from clinaudit.inspection.highlights import Highlights

_NOTHING = Markup("")
_CONTEXT_WORDS = 3


def paragraph(text: str, style: str = "finding") -> Markup:
    return Markup('<p class="{}">{}</p>').format(style, text)


def grid(columns: Iterable[str], rows: Iterable[Sequence[str]]) -> Markup:
    """Each row's first cell is its heading."""

    def heading(label: str, explained: bool = True) -> Markup:
        meaning = meaning_of(label) if explained else None
        return (
            Markup('<th title="{}">{}</th>').format(meaning, label) if meaning else Markup("<th>{}</th>").format(label)
        )

    columns = list(columns)
    body = _NOTHING.join(
        Markup("<tr>{}{}</tr>").format(
            heading(first, not columns[0]), _NOTHING.join(map(Markup("<td>{}</td>").format, cells))
        )
        for first, *cells in rows
    )
    return Markup(
        '<div class="scrolls"><table class="figures"><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>'
    ).format(_NOTHING.join(map(heading, columns)), body)


def table(columns: Iterable[str], rows: Mapping[str, Sequence[str]]) -> Markup:
    return grid(["", *columns], ([name, *cells] for name, cells in rows.items()))


def signed(value: float) -> str:
    return f"{value:+z.2f}".replace("-", "−")


def shading(depth: float, colour: str = LATENT_RGB) -> Markup:
    """Attributes for a word that is lit to a depth from 0 to 1."""
    depth = 0.12 + 0.88 * min(1.0, depth)
    return Markup(' class="{}" style="background: rgba({}, {:.2f})"').format(
        "lit strong" if depth > 0.65 else "lit", colour, depth
    )


def shaded_note(note: str, found: Highlights, index: int, scale: float) -> Markup:
    pieces, done = [], 0
    for number, (word, value) in enumerate(zip(found.words, found.by_word(index).tolist(), strict=True)):
        text = note[word.start : word.end]
        paint = _NOTHING
        if value > 0:
            paint = Markup(' tabindex="0"') + shading(value / scale)
            text = text if text.strip() else re.sub(r"(\r?\n)", r"↵\1", text)
        span = Markup('{}<span data-pick="{}" title="activation {:.2f}"{}>{}</span>')
        pieces.append(span.format(note[done : word.start], number, value, paint, text))
        done = word.end
    return running_text(_NOTHING.join(pieces))


def legend(scale: float) -> Markup:
    return Markup(
        '<div class="legend">Activation 0<i style="background: linear-gradient(to right, rgba({0}, 0.12), '
        'rgba({0}, 1))"></i>{1:.1f} or more</div>'
    ).format(LATENT_RGB, scale)


def running_text(content: str) -> Markup:
    return Markup('<div class="running-text">{}</div>').format(content)


def word_diff(before: str, after: str) -> tuple[Markup, Markup]:
    """Both texts, with the words that only one of them has marked."""
    old, new = (re.findall(r"\s+|\w+|[^\w\s]", text) for text in (before, after))
    left, right = [], []
    for change, a, b, c, d in SequenceMatcher(str.isspace, old, new, autojunk=False).get_opcodes():
        removed, added = "".join(old[a:b]), "".join(new[c:d])
        left.append(escape(removed) if change == "equal" else Markup('<mark class="old">{}</mark>').format(removed))
        right.append(escape(added) if change == "equal" else Markup("<mark>{}</mark>").format(added))
    return running_text(_NOTHING.join(left)), running_text(_NOTHING.join(right))


def _change(text: str, change: Change) -> Markup:
    return Markup("<del>{}</del><ins>{}</ins>").format(text[change.start : change.end], change.new)


def tracked_changes(text: str, changes: Sequence[Change]) -> Markup:
    ends = [0, *(change.end for change in changes)]
    pieces = (
        escape(text[done : change.start]) + _change(text, change) for done, change in zip(ends, changes, strict=False)
    )
    return running_text(_NOTHING.join(pieces) + text[ends[-1] :])


def changes_in_context(text: str, changes: Sequence[Change], lead: str) -> Markup:
    """The changes with a few words around each, and an ellipsis for the rest."""
    edges = [0, *(edge for change in changes for edge in (change.start, change.end)), len(text)]
    html = escape(lead)
    for number, (start, end) in enumerate(zip(edges[::2], edges[1::2], strict=True)):
        words = re.sub(r"\s+", " ", text[start:end]).split(" ")
        after, before = _CONTEXT_WORDS * (number > 0), _CONTEXT_WORDS * (number < len(changes))
        if len(words) > after + before + 1:
            words = [*words[:after], "…", *words[len(words) - before :]]
        html += " ".join(words) + (_change(text, changes[number]) if number < len(changes) else _NOTHING)
    return Markup('<div class="running-text brief">{}</div>').format(html)
