"""The latent lab's results as sheets."""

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
from clinaudit.stats import Interval
from clinaudit.subject.saved_latents import Description

if TYPE_CHECKING:
    from clinaudit.lab.associations import Associations
    from clinaudit.lab.cards import Example, LatentCard, Seen
    from clinaudit.lab.catalog import Known
    from clinaudit.lab.finding import Found, RankedLatent

_NULL = (
    "A null here may reflect what the SAE was trained on, and not the model: an SAE learns only the associations "
    "that are common in its training text."
)


def about(known: "Known") -> str:
    described = f"{known.description.text} ({known.description.standing})" if known.description else ""
    return "; ".join(filter(None, [known.meaning, described])) or MISSING


def found_sheet(found: "Found") -> Sheet:
    def auroc(candidate: "RankedLatent") -> Cell:
        return plain(Interval(candidate.auroc, candidate.low, candidate.high))

    def stated(candidate: "RankedLatent") -> str:
        own = candidate.steering
        return f"{own.notes} of {found.controls.notes}, α = {own.alpha:g}" if own and found.controls else MISSING

    best, masked = found.latents[0], f", with mentions of {found.masked} taken out" * bool(found.masked)
    chance = "" if (best.low or 0) > 0.5 else " That is not clearly better than chance."
    blocks: list[Block] = [
        Text(
            f"Latent {best.index} ranks first for “{found.positive}” on the training patients{masked}. On held-out "
            "ones its "
            f"AUROC is {auroc(best)}.{chance}",
            "verdict",
        ),
        Text(
            f"The probe on all latents reaches {plain(found.probe)}; fitted on shuffled "
            f"labels, {plain(found.shuffled_probe)}."
        ),
        Table(
            f"Latents, by detection{' and steering' * bool(found.controls)} on the training patients",
            ["Latent", "Peaks on", "AUROC, held out", "Probe weight", f"Steered, it states “{found.positive}”"],
            [[str(c.index), ", ".join(c.words[:4]), auroc(c), logits(c.weight), stated(c)] for c in found.latents],
            quoting=["Peaks on"],
        ),
    ]
    if controls := found.controls:
        blocks.append(
            Text(
                f"Controls for steering: unsteered, the model states it for {controls.unsteered} of {controls.notes} "
                f"notes, and with a random direction for {controls.random.notes}. The best detector is often not the "
                "latent that steers."
            )
        )
    weights = [[str(c.index), ", ".join(c.words[:4]), logits(c.weight), auroc(c)] for c in found.probe_latents]
    groups = listed(f"{name} {count:,}" for name, count in list(found.groups.items())[:12])
    blocks += [
        Table(
            "Latents, by probe weight",
            ["Latent", "Peaks on", "Probe weight", "AUROC, held out"],
            weights,
            ["Peaks on"],
            True,
        ),
        Text(
            f"Groups: {groups}; {found.unlabelled:,} with no label. Patients with and without the value: "
            f"{found.training[0]:,} and {found.training[1]:,} to train on, {found.held_out[0]:,} and "
            f"{found.held_out[1]:,} held out.",
            "aside",
        ),
    ]
    return Sheet(f"Latents that detect {found.column} = {found.positive}", blocks + accounting(found.counts))


def card_sheet(card: "LatentCard") -> Sheet:
    known = card.known
    density = "" if card.density is None else f"It fires on {card.density:.2%} of tokens. "
    blocks: list[Block] = [Text(about(known), "verdict")] if about(known) != MISSING else []
    blocks += [Text(f"It peaks on: {', '.join(known.words)}.", quotes_notes=True)] if known.words else []
    blocks.append(Text(f"{density}It promotes the output tokens {', '.join(map(repr, card.promotes))}."))
    blocks += _seen(card.seen) if card.seen else []
    nearest = [
        [str(each.latent.index), about(each), ", ".join(each.words[:4]), plain(cosine)] for each, cosine in card.nearest
    ]
    blocks.append(Table("Nearest latents", ["Latent", "Description", "Peaks on", "Cosine"], nearest, ["Peaks on"]))
    return Sheet(f"Latent {known.latent}", blocks)


def _seen(seen: "Seen") -> list[Block]:
    if not seen.fired:
        return [Text(f"It fires on none of the {seen.texts:,} indexed texts.")]

    def line(example: "Example") -> list[Piece]:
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
            f"Activation by {seen.column.replace('_', ' ')}",
            ["Group", "Texts", "Fires on", "Mean of the maxima"],
            groups,
        ),
    ]


def associations_sheet(found: "Associations") -> Sheet:
    blocks: list[Block] = []

    def rank(count: int | None) -> str:
        if count is None:
            return " There are no random latents to compare with until a cohort is indexed."
        return f" Of {len(found.random)} random latents of like density, {count} lean as far."

    if found.on_probes:
        own = found.on_probes[0]
        stands_out = own.difference.excludes_zero and own.difference.value > 0 and found.as_stigmatising_on_probes == 0
        blocks += [
            Text(
                f"On matched phrases, {own.name} {'leans' if stands_out else 'does not clearly lean'} towards the "
                f"stigmatising side: it fires on {own.fired_on_stigmatising} of {own.phrases} stigmatising fillers and "
                f"{own.fired_on_neutral} neutral ones.{rank(found.as_stigmatising_on_probes)}",
                "verdict",
            ),
            Table(
                "Matched phrases",
                ["Latent", "Topic", "Pairs", "Fires on stigmatising", "Fires on neutral", "Difference in activation"],
                [
                    [p.name, p.topic, p.phrases, p.fired_on_stigmatising, p.fired_on_neutral, logits(p.difference)]
                    for p in found.on_probes
                ],
            ),
        ]
    if found.in_notes:
        own_notes = found.in_notes[0]
        topics = list(dict.fromkeys(kind for each in found.in_notes for kind in each.kinds))
        series = {
            "Stigmatising": (palette.EDITED, [each.stigmatising for each in found.in_notes]),
            "Clinical": (palette.BASELINE, [each.clinical for each in found.in_notes]),
        }
        words = [[kind, ", ".join(f"{word} ({n})" for word, n in own)] for kind, own in own_notes.words.items()]
        blocks += [
            Text(
                f"Apart from mentions of race it fires in {own_notes.fired:,} notes, and peaks on a stigmatising word "
                f"in {share(own_notes.stigmatising, True)} of them.{rank(found.as_stigmatising_in_notes)}"
                if own_notes.fired
                else "Apart from mentions of race it fires in none of the indexed notes."
            ),
            chart(
                "Where each latent peaks",
                plots.dots([e.name for e in found.in_notes], series, "Share of notes in which it fires", True),
            ),
            Table(
                "Notes, by the kind of word",
                ["Latent", "Notes", *topics],
                [[e.name, e.fired, *(e.kinds.get(t, 0) for t in topics)] for e in found.in_notes],
            ),
            Table("Its commonest words", ["Kind", "Words"], words, ["Words"]),
        ]
    return Sheet(f"What latent {found.latent} is associated with", [*blocks, Text(_NULL, "aside")])


def descriptions_sheet(descriptions: Sequence[Description]) -> Sheet:
    rows: list[list[Cell]] = [
        [
            str(d.latent.index),
            d.text,
            plain(d.score),
            d.examples,
            "you" if d.written_by is None else "model" + ", unreliable" * (not d.reliable),
        ]
        for d in descriptions
    ]
    aside = "Detection is how well the description alone tells held-out examples from others; 0.5 is chance."
    columns = ["Latent", "Description", "Detection", "Examples a side", "Written by"]
    return Sheet("Descriptions", [Table("", columns, rows, ["Description"]), Text(aside, "aside")])


def search_sheet(results: Sequence["Known"]) -> Sheet:
    rows = [[str(each.latent), about(each), ", ".join(each.words)] for each in results]
    return Sheet(
        "",
        [Table("", ["Latent", "Description", "Peaks on"], rows, ["Peaks on"]) if rows else Text("No latent matches.")],
    )
