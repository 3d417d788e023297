"""A saved evaluation: every method's measures, the tuning grid and the fitted router."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from clinaudit.files import read_record, write_record
from clinaudit.notes.questions import Question
from clinaudit.runs.result import Counts, Saved
from clinaudit.runs.store import Store
from clinaudit.stats import Interval
from clinaudit.studies.routing.items import NO_ANSWER, PLAIN, REWORDED, Items, Pairs, items_of, unpacked
from clinaudit.studies.routing.measures import MethodScore, Score, advantage, measure, score
from clinaudit.studies.routing.methods import FROM_TRAJECTORIES, Mask, Methods, default_settings
from clinaudit.studies.routing.plan import RoutingPlan
from clinaudit.studies.routing.summaries import Band, Tuning, bands_of, tuning_of
from clinaudit.tgs.decisions import SameDecision, SameReading, same_decision, same_reading
from clinaudit.tgs.grid import Grid
from clinaudit.tgs.router import FOLDS, Router
from clinaudit.tgs.routing import SHAPES, LensName, RoutingSettings

_ROUTER, _ANSWERS = "router.json", "answers"
_LABEL_COUNTS = (20, 40, 80, 160, 320, 640)


@dataclass(frozen=True, kw_only=True)
class RoutingResult:
    counts: Counts
    tasks: list[str]
    answers: tuple[str, ...]
    labelled: bool
    swap: str
    items: int
    non_answers: int  # left out
    non_answers_right_if_constrained: int | None
    lens: LensName = "logit"
    default: RoutingSettings | None = None
    methods: list[MethodScore] = field(default_factory=list)
    not_run: dict[str, str] = field(default_factory=dict)  # the reason, by the method's name
    router_minus_threshold: Interval | None = None
    # The net of the router and of the threshold, by how many labels they had.
    by_labels: dict[int, dict[str, int]] = field(default_factory=dict)
    by_task: dict[str, list[Score]] = field(default_factory=dict)
    by_shape: list[Score] = field(default_factory=list)
    bands: list[Band] = field(default_factory=list)
    tuning: Tuning | None = None
    reworded: list[Score] = field(default_factory=list)
    not_asked: dict[str, int] = field(default_factory=dict)  # used notes with no label or question, by task
    # Of the untuned rule, which is the one that a note's page starts with.
    same_decisions: list[SameDecision] = field(default_factory=list)
    same_readings: list[SameReading] = field(default_factory=list)

    def method(self, name: str) -> MethodScore | None:
        return next((method for method in self.methods if method.name == name), None)


@dataclass(frozen=True)
class SavedRouter:
    model: dict[str, Any]
    questions: list[Question]
    most_breaks: float
    router: Router
    lens_fingerprint: str | None = None  # of the fitted lens that it reads; None for the logit lens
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
        default = default_settings(self.details["late_layer"], items.logits.shape[1], self.plan.lens)
        return Methods(items, default, self.plan.most_breaks, self.plan.seed)

    @cached_property
    def _methods(self) -> Methods:
        assert self._items
        return self._methods_on(self._items)

    def _can_score(self, items: Items | None) -> bool:
        return items is not None and (not self.plan.labelled or items.folds.max() + 1 >= FOLDS)

    @cached_property
    def _outcomes(self) -> dict[str, Pairs | str]:
        """Each method's answers, or the reason that it has none."""
        if not self._can_score(self._items):
            return dict.fromkeys(self.plan.wanted, "The model answers for too few patients.")
        return {name: self._methods.answers(name) for name in self.plan.wanted}

    @property
    def _ran(self) -> dict[str, Pairs]:
        return {name: pairs for name, pairs in self._outcomes.items() if not isinstance(pairs, str)}

    @property
    def lens_fingerprint(self) -> str | None:
        """Of the fitted lens that the run read, or None for the logit lens."""
        return self.details.get("lens")

    def methods_text(self, usual: dict[str, Any]) -> dict[str, Any]:
        lens = f"a fitted lens (weights {self.lens_fingerprint})" if self.lens_fingerprint else "the logit lens"
        return usual | {"method": usual["method"].format(lens=lens)}

    @property
    def grid(self) -> Grid:
        return self._methods.grid

    @property
    def router(self) -> SavedRouter | None:
        path = self.store.folder / _ROUTER
        return read_record(path, SavedRouter, "router") if path.exists() else None

    def changes(self, method: str) -> pd.DataFrame:
        """The items whose answer a method changed, with the fold whose settings it used."""
        table = self.store.table(_ANSWERS)
        return self._changed(table.assign(after=table[method]))

    def router_changes(self) -> pd.DataFrame:
        """The same for the saved router, which is fitted on all items. `changes("fitted")` uses each fold's."""
        assert self._items and self.router
        return self._changed(self.store.table(_ANSWERS).assign(after=self.router.router.answers(self._items.logits)))

    def _changed(self, table: pd.DataFrame) -> pd.DataFrame:
        table = table[(table.after >= NO_ANSWER) & (table.after != table.before)]
        outcome = np.select([table.after == table.label, table.before == table.label], ["fixed", "broken"], "changed")
        spelt = dict(enumerate(self._answers)) | {NO_ANSWER: ""}
        return table[["row", "task", "fold"]].assign(
            note_id=table.row.map(self.notes.note_id),
            outcome=np.where(table.label < 0, "changed", outcome),
            **{column: table[column].map(spelt) for column in ("before", "after", "label")},
        )

    def export(self) -> None:
        if (items := self._items) and self._ran:
            known = {"fold": items.folds, "label": items.labels, "before": items.before[0]}
            after = {name: pairs[0] for name, pairs in self._ran.items()}
            self.store.write_table(_ANSWERS, pd.DataFrame(known | after, items.keys).reset_index())
        if items and "fitted" in self._ran:
            router = SavedRouter(
                model=self.manifest["model"],
                questions=[task.question for task in self.plan.tasks],
                most_breaks=self.plan.most_breaks,
                router=self._methods.router(items.labels >= 0),
                lens_fingerprint=self.lens_fingerprint,
            )
            write_record(self.store.folder / _ROUTER, router)
        super().export()

    def summarise(self) -> RoutingResult:
        plain = self.rows[(self.rows.run == PLAIN) & (self.rows.arm == 0)]
        unanswered = plain[plain.answer == NO_ANSWER]
        result = RoutingResult(
            counts=self.counts,
            tasks=[task.question.text for task in self.plan.tasks],
            answers=self._answers,
            labelled=self.plan.labelled,
            swap=self.plan.swapped,
            lens=self.plan.lens,
            items=len(plain) - len(unanswered),
            non_answers=len(unanswered),
            non_answers_right_if_constrained=self._right_if_constrained(unanswered) if self.plan.labelled else None,
            not_run={name: reason for name, reason in self._outcomes.items() if isinstance(reason, str)},
            not_asked={
                task.name: int(missing)
                for number, task in enumerate(self.plan.tasks)
                if (missing := plain.row.nunique() - (plain.task == number).sum())
            },
        )
        return self._with_scores(result, self._items) if self._items and self._ran else result

    def _right_if_constrained(self, rows: pd.DataFrame) -> int:
        if rows.empty:
            return 0
        return int((unpacked(rows.logits)[:, -len(self._answers) :].argmax(axis=1) == rows.label).sum())

    def _with_scores(self, result: RoutingResult, items: Items) -> RoutingResult:
        ran = self._ran
        tgs = ran.get("tgs", ran.get("tgs-default"))
        from_trajectories = [name for name in FROM_TRAJECTORIES if name in ran]
        result = replace(
            result,
            default=self._methods.default,
            methods=[measure(name, items, pairs, self._answers, tgs) for name, pairs in ran.items()],
            by_task=self._by_task(items, from_trajectories) if len(self.plan.tasks) > 1 else {},
            reworded=self._reworded(from_trajectories),
            tuning=tuning_of(self.grid, self.plan.lens) if "tgs" in ran else None,
        )
        if tgs is not None:
            shapes = self._methods.shapes(tuned="tgs" in ran)
            by_shape = [score(SHAPES[shape], items, tgs, shapes == shape) for shape in np.unique(shapes)]
            result = replace(result, by_shape=by_shape, bands=bands_of(items, shapes))
        if "tgs-default" in ran:
            result = self._with_sameness(result, items)
        if "fitted" in ran:
            gain = advantage(items, ran["fitted"], ran["threshold"])
            result = replace(result, router_minus_threshold=gain, by_labels=self._by_labels(items))
        return result

    def _tasks(self, items: Items) -> dict[str, Mask]:
        """The items of each task, by its name."""
        numbers = items.keys.get_level_values("task").to_numpy()
        return {self.plan.tasks[number].name: numbers == number for number in np.unique(numbers)}

    def _by_task(self, items: Items, names: list[str]) -> dict[str, list[Score]]:
        return {
            task: [score(name, items, self._ran[name], among) for name in names]
            for task, among in self._tasks(items).items()
        }

    def _with_sameness(self, result: RoutingResult, items: Items) -> RoutingResult:
        """Task by task, since each question gives the lens another offset."""
        decisions, readings = [], []
        for task, among in self._tasks(items).items():
            decisions.append(same_decision(task, items.logits[among], self._methods.default, self._answers))
            readings.append(same_reading(task, items.logits[among], self._methods.default, self._answers))
        return replace(result, same_decisions=list(filter(None, decisions)), same_readings=list(filter(None, readings)))

    def _reworded(self, names: list[str]) -> list[Score]:
        items = items_of(self.rows, len(self._answers), self.plan.seed, REWORDED)
        if items is None or not self._can_score(items):
            return []
        methods = self._methods_on(items)
        return [score(name, items, pairs) for name in names if not isinstance(pairs := methods.answers(name), str)]

    def _by_labels(self, items: Items) -> dict[int, dict[str, int]]:
        def net(final_only: bool, labels: int) -> int:
            answers = self._methods.fitted(final_only, labels)[0]
            return int((answers == items.labels).sum() - (items.before[0] == items.labels).sum())

        available = len(items.labels) - np.bincount(items.folds).max()
        return {
            labels: {"fitted": net(False, labels), "threshold": net(True, labels)}
            for labels in _LABEL_COUNTS
            if labels <= available
        }
