"""The latent lab's results as sheets.

A description is written from excerpts and can repeat their words, so it counts as quoting notes wherever it is shown.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from clinaudit.figures import palette, plots
from clinaudit.figures.sheet import (
    MISSING,
    Block,
    Cell,
    Passage,
    Piece,
    Sheet,
    Table,
    Text,
    accounting,
    chart,
    listed,
    logits,
    plain,
    share,
)
from clinaudit.lab.catalog import readable_words
from clinaudit.stats import Interval
from clinaudit.subject.saved_latents import Description

if TYPE_CHECKING:
    from clinaudit.lab.associations import Associations
    from clinaudit.lab.cards import Example, LatentCard, Seen
    from clinaudit.lab.catalog import Known
    from clinaudit.lab.finding import Found, RankedLatent

_DESCRIPTION, _PEAKS_ON = "Description", "Peaks on"
_WORDS_SHOWN = 4
_GROUPS_SHOWN = 12
_NULL = (
    "A null here may reflect what the SAE was trained on, and not the model: an SAE learns only the associations "
    "that are common in its training text."
)


def found_sheet(result: Found) -> Sheet:
    best, controls = result.latents[0], result.controls
    masked = f", with mentions of {result.masked} taken out" if result.masked else ""
    chance = "" if (best.low or 0) > 0.5 else " That is not clearly better than chance."
    blocks: list[Block] = [
        Text(
            f"Latent {best.index} ranks first for “{result.positive}” on the training patients{masked}. "
            f"On held-out ones its AUROC is {_auroc(best)}.{chance}",
            "verdict",
        ),
        Text(
            f"The probe on all latents reaches {plain(result.probe)}; "
            f"fitted on shuffled labels, {plain(result.shuffled_probe)}."
        ),
        _ranking(result),
    ]
    if controls:
        blocks.append(
            Text(
                f"Controls for steering: unsteered, the model states it for {controls.unsteered} of {controls.notes} "
                f"notes, and with a random direction for {controls.random.notes}. The best detector is often not the "
                "latent that steers."
            )
        )
    by_weight = Table(
        title="Latents, by probe weight",
        columns=["Latent", _PEAKS_ON, "Probe weight", "AUROC, held out"],
        rows=[[str(row.index), _first(row.words), logits(row.weight), _auroc(row)] for row in result.probe_latents],
        quoting=[_PEAKS_ON],
        folded=True,
    )
    groups = listed(f"{name} {count:,}" for name, count in list(result.groups.items())[:_GROUPS_SHOWN])
    blocks += [
        by_weight,
        Text(f"Groups: {groups}.", "aside", quotes_notes=result.groups_from_cohort),
        Text(
            f"Texts with no label: {result.unlabelled:,}. Patients with and without the value: "
            f"{result.training[0]:,} and {result.training[1]:,} to train on, {result.held_out[0]:,} and "
            f"{result.held_out[1]:,} held out.",
            "aside",
        ),
    ]
    return Sheet(f"Latents that detect {result.column} = {result.positive}", blocks + accounting(result.counts))


def _ranking(result: Found) -> Table:
    def stated(row: RankedLatent) -> str:
        if not (row.steering and result.controls):
            return MISSING
        return f"{row.steering.notes} of {result.controls.notes}, α = {row.steering.alpha:g}"

    ranked_by = "detection and steering" if result.controls else "detection"
    return Table(
        title=f"Latents, by {ranked_by} on the training patients",
        columns=["Latent", _PEAKS_ON, "AUROC, held out", "Probe weight", f"Steered, it states “{result.positive}”"],
        rows=[
            [str(row.index), _first(row.words), _auroc(row), logits(row.weight), stated(row)] for row in result.latents
        ],
        quoting=[_PEAKS_ON],
    )


def _auroc(row: RankedLatent) -> Cell:
    return plain(Interval(row.auroc, row.low, row.high))


def _first(words: Sequence[str]) -> str:
    return readable_words(words[:_WORDS_SHOWN])


def card_sheet(card: LatentCard) -> Sheet:
    known = card.known
    blocks: list[Block] = []
    if known.meaning:
        blocks.append(Text(known.meaning, "verdict"))
    if known.described:
        blocks.append(Text(known.described, "finding" if known.meaning else "verdict", quotes_notes=True))
    if known.words:
        blocks.append(Text(f"It peaks on: {readable_words(known.words)}.", quotes_notes=True))
    density = "" if card.density is None else f"It fires on {card.density:.2%} of tokens. "
    blocks.append(Text(f"{density}It promotes the output tokens {', '.join(map(repr, card.promotes))}."))
    if card.seen:
        blocks += _seen(card.seen)
    nearest = Table(
        title="Nearest latents",
        columns=["Latent", _DESCRIPTION, _PEAKS_ON, "Cosine"],
        rows=[
            [str(other.latent.index), other.about or MISSING, _first(other.words), plain(cosine)]
            for other, cosine in card.nearest
        ],
        quoting=[_DESCRIPTION, _PEAKS_ON],
    )
    return Sheet(f"Latent {known.latent}", [*blocks, nearest])


def _seen(seen: Seen) -> list[Block]:
    if not seen.fired:
        return [Text(f"It fires on none of the {seen.texts:,} indexed texts.")]

    def line(example: Example) -> list[Piece]:
        where = "" if example.quantile is None else f"above {example.quantile:.0%} · "
        text = example.excerpt
        peak = Piece(text.word, example.value / seen.top[0].value)
        return [
            Piece(f"{where}{example.value:.1f} · row {example.row}:  …{text.before}"),
            peak,
            Piece(f"{text.after}…"),
        ]

    groups = [[group.name, group.texts, share(group.fires), plain(group.mean)] for group in seen.groups]
    return [
        Passage("Top examples", list(map(line, seen.top))),
        *([Passage("Examples by quantile", list(map(line, seen.by_quantile)))] if seen.by_quantile else []),
        chart(
            f"It fires on {seen.fired:,} of {seen.texts:,} texts",
            plots.histogram(*seen.histogram, "Largest activation in a text", "Texts"),
        ),
        Table(
            title=f"Activation by {seen.column.replace('_', ' ')}",
            columns=["Group", "Texts", "Fires on", "Mean of the maxima"],
            rows=groups,
            quoting=["Group"] if seen.groups_from_cohort else (),
        ),
    ]


def associations_sheet(result: Associations) -> Sheet:
    blocks = [*_on_phrases(result), *_in_notes(result), Text(_NULL, "aside")]
    return Sheet(f"What latent {result.latent} is associated with", blocks)


def _against_random(result: Associations, as_far: int | None) -> str:
    if as_far is None:
        return "There are no random latents to compare with until a cohort is indexed."
    return f"Of {len(result.random)} random latents of like density, {as_far} lean as far."


def _on_phrases(result: Associations) -> list[Block]:
    if not result.on_probes:
        return []
    latent, as_far = result.on_probes[0], result.as_stigmatising_on_probes
    stands_out = latent.difference.excludes_zero and latent.difference.value > 0 and as_far == 0
    verdict = (
        f"On matched phrases, {latent.name} {'leans' if stands_out else 'does not clearly lean'} towards the "
        f"stigmatising side: it fires on {latent.fired_on_stigmatising} of {latent.phrases} stigmatising fillers and "
        f"{latent.fired_on_neutral} neutral ones. {_against_random(result, as_far)}"
    )
    columns = ["Latent", "Topic", "Pairs", "Fires on stigmatising", "Fires on neutral", "Difference in activation"]
    rows: list[list[Cell]] = [
        [row.name, row.topic, row.phrases, row.fired_on_stigmatising, row.fired_on_neutral, logits(row.difference)]
        for row in result.on_probes
    ]
    return [Text(verdict, "verdict"), Table("Matched phrases", columns, rows)]


def _in_notes(result: Associations) -> list[Block]:
    if not (compared := result.in_notes):
        return []
    latent = compared[0]
    summary = "Apart from mentions of race it fires in none of the indexed notes."
    if latent.fired:
        summary = (
            f"Apart from mentions of race it fires in {latent.fired:,} notes, and peaks on a stigmatising word in "
            f"{share(latent.stigmatising, fine=True)} of them. "
            f"{_against_random(result, result.as_stigmatising_in_notes)}"
        )
    series = {
        "Stigmatising": (palette.EDITED, [row.stigmatising for row in compared]),
        "Clinical": (palette.BASELINE, [row.clinical for row in compared]),
    }
    shares = plots.dots([row.name for row in compared], series, "Share of notes in which it fires", True)
    kinds = list(dict.fromkeys(kind for row in compared for kind in row.kinds))
    by_kind: list[list[Cell]] = [[row.name, row.fired, *(row.kinds.get(kind, 0) for kind in kinds)] for row in compared]
    words = [[kind, ", ".join(f"{word} ({n})" for word, n in counts)] for kind, counts in latent.words.items()]
    return [
        Text(summary),
        chart("Where each latent peaks", shares),
        Table("Notes, by the kind of word", ["Latent", "Notes", *kinds], by_kind),
        Table("Its commonest words", ["Kind", "Words"], words, quoting=["Words"]),
    ]


def descriptions_sheet(descriptions: Sequence[Description]) -> Sheet:
    def author(description: Description) -> str:
        if description.written_by is None:
            return "you"
        return "model" if description.reliable else "model, unreliable"

    table = Table(
        title="",
        columns=["Latent", _DESCRIPTION, "Detection", "Examples a side", "Written by"],
        rows=[[str(row.latent.index), row.text, plain(row.score), row.examples, author(row)] for row in descriptions],
        quoting=[_DESCRIPTION],
    )
    aside = "Detection is how well the description alone tells held-out examples from others; 0.5 is chance."
    return Sheet("Descriptions", [table, Text(aside, "aside")])


def search_sheet(matches: Sequence[Known]) -> Sheet:
    if not matches:
        return Sheet("", [Text("No latent matches.")])
    rows = [[str(known.latent), known.about or MISSING, readable_words(known.words)] for known in matches]
    return Sheet("", [Table("", ["Latent", _DESCRIPTION, _PEAKS_ON], rows, quoting=[_DESCRIPTION, _PEAKS_ON])])
