"""Records as HTML. Every piece of text goes through MarkupSafe, so notes and answers stay text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

from markupsafe import Markup, escape

from clinaudit.figures.palette import LATENT_RGB
from clinaudit.notes.swaps.changes import Change

if TYPE_CHECKING:
    from clinaudit.audits.highlights import Highlights
    from clinaudit.audits.reading import Answer

_NOTHING = Markup("")
_CONTEXT_WORDS = 3

GLOSSARY = {
    "Margin": "The answer's logit minus its best rival's. Zero is a toss-up, and +2.2 is odds of 9 to 1.",
    "Answer mass": "The probability that the model's first word is one of the answers at all.",
    "Mean gap": "The margin for the first group minus that for the second, on the same note, in logits.",
    "Largest placebo": "Neutral words swapped in the same place, which show what any small edit does.",
    "Rounding noise": "How far one note's gap moves when it is computed again in float32.",
    "P(": "This answer's share of the probability on the answers.",
}


def paragraph(text: str, style: str = "finding") -> Markup:
    return Markup('<p class="{}">{}</p>').format(style, text)


def table(columns: Iterable[str], rows: Mapping[str, Sequence[str]]) -> Markup:
    def heading(label: str) -> Markup:
        meaning = next((text for term, text in GLOSSARY.items() if label.startswith(term)), None)
        return Markup('<th title="{}">{}</th>').format(meaning, label) if meaning else cells("th", [label])

    def cells(tag: str, values: Iterable[str]) -> Markup:
        return _NOTHING.join(Markup("<{0}>{1}</{0}>").format(tag, value) for value in values)

    body = _NOTHING.join(Markup("<tr>{}{}</tr>").format(heading(k), cells("td", v)) for k, v in rows.items())
    return Markup('<table class="figures"><thead><tr><th></th>{}</tr></thead><tbody>{}</tbody></table>').format(
        cells("th", columns), body
    )


def signed(value: float) -> str:
    return f"{value:+z.2f}".replace("-", "−")


def answer_table(runs: Mapping[str, "Answer | None"]) -> Markup:
    """Runs side by side. The first is the baseline, and None is a run that has not been computed."""
    first = next(iter(runs.values()))
    assert first is not None
    shown = list(first.shares) if len(first.shares) > 2 else [first.margin_for]
    labels = ["Answer", *(f"P({name})" for name in shown), f"Margin for {first.margin_for}", "Answer mass"]

    def column(run: "Answer | None") -> list[str]:
        if run is None:
            return ["…"] * len(labels)
        shares = [f"{run.shares[name]:.1%}" for name in shown]
        return [run.answer or "no verdict", *shares, signed(run.margin), f"{run.answer_mass:.0%}"]

    return table(runs, dict(zip(labels, zip(*map(column, runs.values()), strict=True), strict=True)))


def shaded_note(note: str, found: "Highlights", index: int, scale: float) -> Markup:
    pieces, done = [], 0
    for number, (word, value) in enumerate(zip(found.words, found.by_word(index).tolist(), strict=True)):
        text = note[word.start : word.end]
        paint = _NOTHING
        if value > 0:
            depth = 0.12 + 0.88 * min(1.0, value / scale)
            paint = Markup(' tabindex="0" class="{}" style="background: rgba({}, {:.2f})"').format(
                "lit strong" if depth > 0.65 else "lit", LATENT_RGB, depth
            )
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
