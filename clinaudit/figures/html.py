"""A sheet's sentences, tables and passages as HTML, for the pages and the report alike."""

from markupsafe import Markup, escape

from clinaudit.figures import markup, palette
from clinaudit.figures.sheet import Passage, Piece, Table, Text


def as_html(block: Text | Table | Passage, titled: bool = True) -> Markup:
    if isinstance(block, Text):
        return (
            Markup("<h4>{}</h4>").format(block.text)
            if block.style == "heading"
            else markup.paragraph(block.text, block.style)
        )
    title = markup.paragraph(block.title, "title") if block.title and titled else Markup()
    if isinstance(block, Table):
        return title + markup.grid(block.columns, block.spelt)
    return title + markup.running_text(Markup("\n").join(Markup().join(map(_piece, line)) for line in block.lines))


def _piece(piece: Piece) -> Markup:
    if piece.mark:
        return Markup("<{0}>{1}</{0}>").format(piece.mark, piece.text)
    if not piece.depth:
        return escape(piece.text)
    colour = palette.LATENT_RGB if piece.depth > 0 else palette.RIVAL_RGB
    return Markup("<span{}>{}</span>").format(markup.shading(abs(piece.depth), colour), piece.text)
