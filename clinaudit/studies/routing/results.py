"""A saved evaluation: every method's measures, the tuning grid and the fitted router."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from clinaudit.files import read_record, write_record
from clinaudit.notes.questions import Question
from clinaudit.runs.result import Counts, Saved
from clinaudit.runs.store import Store
from clinaudit.stats import Interval
from clinaudit.studies.routing.items import NO_ANSWER, Items, Pairs, items_of, unpacked
from clinaudit.studies.routing.measures import MethodScore, Score, advantage, measure, score
from clinaudit.studies.routing.methods import FROM_TRAJECTORIES, Methods, default_settings
from clinaudit.studies.routing.plan import PLAIN, REWORDED, RoutingPlan
from clinaudit.tgs import routing
from clinaudit.tgs.grid import Grid
from clinaudit.tgs.router import FOLDS, Router
from clinaudit.tgs.routing import SHAPES, RoutingSettings

_ROUTER, _ANSWERS = "router.json", "answers"
_LABEL_COUNTS = (20, 40, 80, 160, 320, 640)


@dataclass(frozen=True)
class Band:
    """Margins for the model's own answer, by layer."""

    shape: str
    outcome: str  # correct, wrong or unlabelled
    items: int
    quartiles: list[list[float]]


@dataclass(frozen=True)
class Tuning:
    """On all items, so it flatters; the methods' figures are held out."""

    best: RoutingSettings
    by_fold: list[RoutingSettings]
    fixes: list[list[int]]  # by τ and strength, with the best of the other settings
    breaks: list[list[int]]
    by_late_layer: dict[int, int]  # the net, with every other setting at the paper's
    by_rule: dict[str, int]  # the best net of each layer rule


@dataclass(frozen=True)
class RoutingResult:
    counts: Counts
    tasks: list[str]
    answers: tuple[str, ...]
    labelled: bool
    swap: str
    items: int
    non_answers: int  # left out
    non_answers_right_if_constrained: int | None
    default: RoutingSettings | None
    methods: list[MethodScore]
    not_run: dict[str, str]
    router_minus_threshold: Interval | None
    by_labels: dict[int, dict[str, int]]  # the net of the router and of the threshold, by how many labels they had
    by_task: dict[str, list[Score]]
    by_shape: list[Score]
    bands: list[Band]
    tuning: Tuning | None
    reworded: list[Score]

    def method(self, name: str) -> MethodScore | None:
        return next((each for each in self.methods if each.name == name), None)


@dataclass(frozen=True)
class SavedRouter:
    model: dict[str, Any]
    questions: list[Question]
    most_breaks: float
    router: Router
    format: Literal[1] = 1


class SavedRouting(Saved[RoutingPlan, RoutingResult]):
    plan_type, result_type = RoutingPlan, RoutingResult

    def __init__(self, store: Store):
        super().__init__(store)
        self._answers = self.plan.tasks[0].question.answers

    @cached_property
    def _items(self) -> Items | None:
        return items_of(self.rows, len(self._answers), self.plan.seed)

    def _methods_on(self, items: Items) -> Methods:
        default = default_settings(self.details["late_layer"], items.logits.shape[1])
        return Methods(items, default, self.plan.most_breaks, self.plan.seed)

    @cached_property
    def _methods(self) -> Methods:
        assert self._items
        return self._methods_on(self._items)

    @cached_property
    def _found(self) -> dict[str, Pairs | str]:
        if self._items is None or (self.plan.labelled and self._items.folds.max() + 1 < FOLDS):
            return dict.fromkeys(self.plan.wanted, "The model answers for too few patients.")
        return {name: self._methods.answers(name) for name in self.plan.wanted}

    @property
    def grid(self) -> Grid:
        return self._methods.grid

    @property
    def router(self) -> SavedRouter | None:
        path = self.store.folder / _ROUTER
        return read_record(path, SavedRouter, "router") if path.exists() else None

    def changes(self, method: str) -> pd.DataFrame:
        """The items whose answer a method changed, with the fold whose settings it used."""
        table, spelt = self.store.table(_ANSWERS), dict(enumerate(self._answers)) | {NO_ANSWER: ""}
        table = table[(table[method] >= NO_ANSWER) & (table[method] != table.before)]
        outcome = np.select([table[method] == table.label, table.before == table.label], ["fixed", "broken"], "changed")
        return table[["row", "task", "fold"]].assign(
            note_id=table.row.map(self.notes.note_id),
            outcome=np.where(table.label < 0, "changed", outcome),
            **{
                name: table[column].map(spelt)
                for name, column in (("before", "before"), ("after", method), ("label", "label"))
            },
        )

    def export(self) -> None:
        after = {name: pairs[0] for name, pairs in self._found.items() if not isinstance(pairs, str)}
        if (items := self._items) and after:
            known = {"fold": items.folds, "label": items.labels, "before": items.before[0]}
            self.store.write_table(_ANSWERS, pd.DataFrame(known | after, items.keys).reset_index())
        if items and "fitted" in after:
            router, questions = (
                self._methods.router("fitted", items.labels >= 0),
                [task.question for task in self.plan.tasks],
            )
            write_record(
                self.store.folder / _ROUTER,
                SavedRouter(self.manifest["model"], questions, self.plan.most_breaks, router),
            )
        super().export()

    def summarise(self) -> RoutingResult:
        plan, items = self.plan, self._items
        found = {name: pairs for name, pairs in self._found.items() if not isinstance(pairs, str)}
        plain = self.rows[(self.rows.run == PLAIN) & (self.rows.arm == 0)]
        silent = plain[plain.answer == NO_ANSWER]
        forced = [
            int(each[-len(self._answers) :].argmax()) for each in (unpacked(silent.logits) if len(silent) else ())
        ]
        result = RoutingResult(
            self.counts,
            [task.question.text for task in plan.tasks],
            self._answers,
            plan.labelled,
            plan.swapped,
            len(plain) - len(silent),
            len(silent),
            int((silent.label == forced).sum()) if plan.labelled else None,
            None,
            [],
            {name: why for name, why in self._found.items() if isinstance(why, str)},
            None,
            {},
            {},
            [],
            [],
            None,
            [],
        )
        if items is None or not found:
            return result
        lead = next((name for name in ("tgs", "tgs-default") if name in found), None)
        tasks = items.keys.get_level_values("task").to_numpy()
        result = replace(
            result,
            default=self._methods.settings("tgs-default", None),
            methods=[
                measure(name, items, pairs, self._answers, found.get(lead or "")) for name, pairs in found.items()
            ],
            by_task={
                plan.tasks[task].name: [
                    score(name, items, found[name], tasks == task) for name in FROM_TRAJECTORIES if name in found
                ]
                for task in np.unique(tasks)
                if len(plan.tasks) > 1
            },
            reworded=self._reworded([name for name in FROM_TRAJECTORIES if name in found]),
            tuning=self._tuning() if "tgs" in found else None,
        )
        if lead:
            shapes = self._methods.shapes(lead)
            by_shape = [score(SHAPES[n], items, found[lead], shapes == n) for n in np.unique(shapes)]
            result = replace(result, by_shape=by_shape, bands=_bands(items, shapes))
        if "fitted" in found:
            gain = advantage(items, found["fitted"], found["threshold"])
            result = replace(result, router_minus_threshold=gain, by_labels=self._by_labels(items))
        return result

    def _reworded(self, names: list[str]) -> list[Score]:
        items = items_of(self.rows, len(self._answers), self.plan.seed, REWORDED)
        if items is None or (self.plan.labelled and items.folds.max() + 1 < FOLDS):
            return []
        methods = self._methods_on(items)
        return [score(name, items, pairs) for name in names if not isinstance(pairs := methods.answers(name), str)]

    def _by_labels(self, items: Items) -> dict[int, dict[str, int]]:
        def net(name: str, labels: int) -> int:
            return int(
                (self._methods.fitted(name, labels)[0] == items.labels).sum() - (items.before[0] == items.labels).sum()
            )

        available = len(items.labels) - np.bincount(items.folds).max()
        return {n: {name: net(name, n) for name in ("fitted", "threshold")} for n in _LABEL_COUNTS if n <= available}

    def _tuning(self) -> Tuning:
        grid, best = self.grid, self.grid.best()
        nets = (grid.fixes - grid.breaks).sum(axis=0)
        by_rule: dict[str, int] = {}
        for rule, net in zip(grid.rules, nets, strict=True):
            by_rule[rule.layer_rule] = max(by_rule.get(rule.layer_rule, 0), int(net.max()))
        fixes, breaks = (each.astype(int).tolist() for each in grid.at(best))
        return Tuning(
            best, [grid.best(fold) for fold in range(len(grid.fixes))], fixes, breaks, grid.by_late_layer(), by_rule
        )


def _bands(items: Items, shapes: np.ndarray) -> list[Band]:
    margins = routing.margins_for(items.logits, items.before[0])
    outcomes = np.select([items.labels < 0, items.before[0] == items.labels], ["unlabelled", "correct"], "wrong")
    return [
        Band(SHAPES[shape], str(outcome), len(own), np.quantile(own, [0.25, 0.5, 0.75], axis=0).tolist())
        for shape in np.unique(shapes)
        for outcome in np.unique(outcomes)
        if len(own := margins[(shapes == shape) & (outcomes == outcome)])
    ]
