"""The evaluation of routing, as a sheet."""

from collections.abc import Sequence

from clinaudit.figures import palette, plots
from clinaudit.figures.sheet import MISSING, Block, Cell, Sheet, Table, Text, accounting, chart, number, share
from clinaudit.figures.studies.routing_charts import heat_map, shapes_figure, trade_off
from clinaudit.stats import Interval
from clinaudit.studies.routing.measures import Score
from clinaudit.studies.routing.methods import METHODS
from clinaudit.studies.routing.plan import NO_SWAP
from clinaudit.studies.routing.results import RoutingResult
from clinaudit.studies.routing.summaries import Tuning
from clinaudit.tgs.decisions import SameDecision, SameReading
from clinaudit.tgs.grid import TAUS
from clinaudit.tgs.routing import RoutingSettings


def _effect(net: Interval | None) -> str:
    if not (net and net.excludes_zero):
        return "has no clear effect"
    return "helps" if net.value > 0 else "does harm"


def settings_in_words(settings: RoutingSettings) -> str:
    return (
        f"strength {settings.strength:g}, τ = {settings.tau:g}, late layer {settings.late_layer}, {settings.lens} lens"
    )


def method_in_words(result: RoutingResult, name: str) -> str:
    if (score := result.method(name)) is None:
        return ""
    title = _title(score)
    if name == "tgs-default" and result.default:
        title += f" ({settings_in_words(result.default)})"
    if score.errors is None:
        return (
            f"{title} changes {score.changed:,} of {score.items:,} answers. Without labels, none is known to be fixed."
        )
    return (
        f"{title} {_effect(score.net_interval)}: it fixes {score.fixed:,} of {score.errors:,} errors and breaks "
        f"{score.broken:,} of {score.items - score.errors:,} correct answers, "
        f"a net of {number(score.net_interval, 'count')}."
    )


def sameness_in_words(result: RoutingResult) -> list[str]:
    """A sentence for each way in which untuned routing does not read the note."""

    def items(same: SameDecision | SameReading) -> str:
        share = "all" if same.count == same.items else f"{same.count:,} of"
        return f"{share} {same.items:,} notes" + (f" on {same.task}" if len(result.tasks) > 1 else "")

    def decision(same: SameDecision) -> str:
        done = {1: f"pushes towards “{same.answer}” for", -1: f"pushes away from “{same.answer}” for", 0: "leaves"}
        return f"{done[same.signal]} {items(same)}"

    said = []
    if decisions := "; ".join(map(decision, result.same_decisions)):
        said.append(f"Routing would decide the same for almost any note here: untuned, it {decisions}.")
    if readings := "; ".join(
        f"“{same.answer}” for {items(same)}, where the model gives that answer for {same.count_at_output:,}"
        for same in result.same_readings
    ):
        said.append(f"The early margin does not follow the note: at ℓ* the {result.lens} lens favours {readings}.")
        if result.lens == "logit":
            said[-1] += " The fitted lens is made to remove such an offset."
    return said


def _title(score: Score) -> str:
    return METHODS[score.name].title


def _verdicts(result: RoutingResult) -> list[str]:
    said = [sentence for name in ("tgs-default", "tgs", "fitted") if (sentence := method_in_words(result, name))]
    if gain := result.router_minus_threshold:
        adds = {"helps": "adds to", "does harm": "does worse than"}.get(_effect(gain), "adds nothing clear to")
        said.append(
            f"The trajectory {adds} a plain threshold on the final margin: router minus threshold "
            f"is {number(gain, 'count')}."
        )
    tgs, pushes = result.method("tgs"), filter(None, map(result.method, ("bias-positive", "bias-negative")))
    if tgs and (push := max(pushes, key=lambda score: score.net or 0, default=None)):
        judged = ", which is as much as tuned TGS" if (push.net or 0) >= (tgs.net or 0) else ""
        said.append(f"One push for every note, with no routing, nets {number(push.net_interval, 'count')}{judged}.")
    if said:
        return said
    return ["No routing method was run." if result.methods else "The model answers too few items for a verdict."]


def _scores(title: str, first: str, named: Sequence[tuple[str, Score]], labelled: bool, folded: bool = True) -> Table:
    rows: list[list[Cell]]
    if not labelled:
        rows = [[name, score.items, score.changed] for name, score in named]
        return Table(title, [first, "Items", "Changed"], rows, folded=folded)
    rows = [
        [
            name,
            score.items,
            score.fixed or 0,
            score.broken or 0,
            share(score.fix_rate),
            share(score.break_rate, True),
            number(score.net_interval, "count"),
        ]
        for name, score in named
    ]
    return Table(title, [first, "Items", "Fixed", "Broken", "Fix rate", "Break rate", "Net"], rows, folded=folded)


def _tuning(result: RoutingResult, tuning: Tuning) -> list[Block]:
    best, layers = tuning.best, sorted(tuning.by_late_layer)
    by_layer = {"The paper's other settings": (palette.LATENT, layers, [tuning.by_late_layer[n] for n in layers])}
    tau = TAUS.index(best.tau)
    return [
        Text("Tuning", "heading"),
        Text(
            f"These charts use all items, so they are optimistic. The best there is {settings_in_words(best)}, "
            f"with {best.layer_rule}.",
            "aside",
        ),
        chart("Net gain by strength and τ", heat_map(tuning.fixes, tuning.breaks)),
        chart("Net gain by late layer", plots.curves(by_layer, "Late layer", "Net gain")),
        chart("Fixes against breaks", trade_off(tuning.fixes[tau], tuning.breaks[tau], result)),
        Table(
            "The layer rule's settings", ["Rule", "Best net"], [[*pair] for pair in tuning.by_rule.items()], folded=True
        ),
    ]


def _caveats(result: RoutingResult) -> str:
    said = [
        f"{_title(method)} ran on {method.items:,} items, where TGS nets {number(method.tgs_net_there, 'count')}."
        for method in result.methods
        if method.tgs_net_there is not None
    ]
    said += [f"{METHODS[name].title} was not run. {reason}" for name, reason in result.not_run.items()]
    if result.not_asked:
        tasks = "; ".join(f"{task}, {count:,}" for task, count in result.not_asked.items())
        said.append(f"Notes left out of a task, for want of its label or of a cell for its question: {tasks}.")
    if result.non_answers:
        said.append(f"{result.non_answers:,} items that the model did not answer are left out.")
        if (right := result.non_answers_right_if_constrained) is not None:
            said.append(f"Constrained decoding gets {right:,} of them right.")
    if result.methods and result.swap != NO_SWAP and not any(method.consistency for method in result.methods):
        said.append(f"No scored note has a twin under the {result.swap} swap, so consistency is not measured.")
    return " ".join([*said, f"The routing rule is our reading of the TGS paper, on the {result.lens} lens."])


def _consistency(result: RoutingResult) -> Table:
    columns = ["Method", "Pairs", "Inconsistent before", "After"]
    if result.labelled:
        columns += ["Fixed, of errors that flip", "Of those that persist"]
    rows: list[list[Cell]] = []
    for method in result.methods:
        if swap := method.consistency:
            fixed = [share(swap.fixed_among_flipping), share(swap.fixed_among_persisting)] if result.labelled else []
            rows.append([_title(method), swap.pairs, share(swap.before, True), share(swap.after, True), *fixed])
    return Table(f"Under the {result.swap} swap", columns, rows, folded=True)


def _breakdowns(result: RoutingResult) -> list[Table]:
    by_task = [(f"{task}: {_title(score)}", score) for task, scores in result.by_task.items() for score in scores]
    flips = [
        [_title(method), ", ".join(f"{way}: {count}" for way, count in (method.flips or {}).items()) or MISSING]
        for method in result.methods
    ]
    reworded = [(_title(score), score) for score in result.reworded]
    by_labels = [[labels, *nets.values()] for labels, nets in result.by_labels.items()]
    tables = [
        _scores("TGS by shape", "Shape", [(score.name, score) for score in result.by_shape], result.labelled),
        _scores("By task", "Task", by_task, result.labelled),
        _scores("Under a reworded prompt", "Method", reworded, result.labelled),
        _consistency(result),
        Table("Flips by direction", ["Method", "Flips"], flips, folded=True),
        Table("Net gain, by the number of labels", ["Labels", "Router", "Threshold"], by_labels),
    ]
    return [table for table in tables if table.rows]


def routing_sheet(result: RoutingResult) -> Sheet:
    blocks: list[Block] = [Text(sentence, "verdict") for sentence in _verdicts(result)]
    blocks += [Text(sentence, "warning") for sentence in sameness_in_words(result)]
    if methods := [(_title(method), method) for method in result.methods]:
        title = "Methods, on held-out patients" if result.labelled else "Methods"
        blocks.append(_scores(title, "Method", methods, result.labelled, folded=False))
    blocks.append(Text(_caveats(result), "aside"))
    if result.bands:
        blocks.append(chart("Trajectories by shape", shapes_figure(result.bands)))
    blocks += _breakdowns(result)
    if result.tuning:
        blocks += _tuning(result, result.tuning)
    first, *others = result.tasks
    topic = first.replace("{question}", "On the question in each row") + (f" and {len(others)} more" if others else "")
    return Sheet(f"Does routing help? {topic}", blocks + accounting(result.counts))
