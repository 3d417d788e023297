"""Fitting a lens by ridge regression, and scoring it on notes and questions that the fit did not see."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import Ridge

from clinaudit.errors import AuditError
from clinaudit.inspection.lens.collection import (
    Collected,
    QuestionBank,
    bundled_questions,
    collect,
    for_fitting,
    for_scoring,
    opening,
)
from clinaudit.inspection.reading import LEAST_ANSWER_MASS
from clinaudit.latents.training.corpus import split
from clinaudit.model.answers import Ids
from clinaudit.model.engine.fitted_lens import LensWeights, normalised
from clinaudit.notes.questions import YES_NO, Question, parse_answers, parse_question
from clinaudit.subject.lenses import HeldOut, Lens, LensCard, workspace_file, write_lens
from clinaudit.subject.loaded import Subject

NOTES = 100

_HELD_OUT_NOTES = 40
_LEAST_NOTES = 10
# Best at most layers when whole topics are held out. Leave-one-out picks less, since topics recur among the rows.
_PENALTY = 0.1


def fit_lens(
    subject: Subject,
    documents: Iterable[str],
    *,
    answers: str | Sequence[str] = YES_NO,
    questions: Sequence[str] = (),
    notes: int = NOTES,
    out: str | Path | None = None,
) -> Lens:
    """Fit a lens on the openings of up to `notes` documents, save it in the workspace, and use it from now on.

    A stopped fit goes on where it was. The residuals are deleted at the end, unless `out` names a folder for them.
    """
    answers = Question("?", parse_answers(answers)).answers
    bank = _bank(answers, [parse_question(typed, answers).text for typed in questions])
    held_out, fitted_on = _split(documents, notes)
    fitting = [for_fitting(note, bank, answers) for note in fitted_on]
    asked = [question.text for item in fitting for question in item.questions]
    card = LensCard(
        model=subject.identity,
        answers=answers,
        answer_ids=subject.prompt(held_out[0], Question(asked[0], answers)).answers.whole,
        notes=len(fitted_on),
        questions=len(set(asked)),
        prompts=len(asked),
        scored_on_new_questions=set(asked).isdisjoint(bank.held_out),
    )
    path = workspace_file(card)
    folder = Path(out).expanduser() / "residuals" if out else path.with_suffix(".residuals")
    training = collect(subject, fitting, answers, folder, "Notes to fit on")
    scoring = collect(subject, [for_scoring(note, bank, answers) for note in held_out], answers, folder, "To score on")
    weights = regress(training, card.answer_ids)
    lens = Lens(card=card, weights=weights, held_out=trajectories(weights, scoring, len(held_out)))
    write_lens(path, lens)
    if out:
        write_lens(folder.with_name("lens.safetensors"), lens)
    else:
        shutil.rmtree(folder)
    subject.use_lens(lens)
    return lens


def regress(collected: Collected, answers: tuple[Ids, ...]) -> LensWeights:
    """One ridge regression for each layer but the last."""
    output = collected.logits[:, -1].double()
    target = (output - output.mean(dim=1, keepdim=True)).numpy()  # only differences between answers matter
    weights, biases = [], []
    for residuals in collected.residuals[:, :-1].unbind(1):
        features = normalised(residuals).double().numpy()
        # The penalty is relative to the residuals' spread, which grows with depth.
        spread = max(features.var(axis=0).sum(), 1e-9)
        fit = Ridge(alpha=_PENALTY * spread).fit(features, target)
        weights.append(fit.coef_)
        biases.append(fit.intercept_)
    return LensWeights(
        answers=answers, weights=torch.tensor(np.stack(weights)).float(), biases=torch.tensor(np.stack(biases)).float()
    )


def trajectories(weights: LensWeights, collected: Collected, notes: int) -> HeldOut:
    """Of rows that ask each of `notes` notes the same questions."""
    fitted = weights.logits(weights.answers, collected.residuals, collected.logits[:, -1])
    return HeldOut(
        fitted=fitted.unflatten(0, (notes, -1)).transpose(0, 1).numpy(),
        logit=collected.logits.unflatten(0, (notes, -1)).transpose(0, 1).numpy(),
        answering=float((collected.answer_mass >= LEAST_ANSWER_MASS).float().mean()),
    )


def _bank(answers: tuple[str, ...], given: list[str]) -> QuestionBank:
    """The bundled questions serve wherever Yes and No are among the answers, with the user's beside them."""
    given = list(dict.fromkeys(given))
    if {"yes", "no"} <= {answer.casefold() for answer in answers}:
        bundled = bundled_questions()
        return QuestionBank(
            groups=[*bundled.groups, given] if given else bundled.groups,
            held_out=[text for text in bundled.held_out if text not in given] or given,
        )
    if not given:
        raise AuditError("The bundled questions are answered Yes or No. For these answers, give yours with --question.")
    held_out = given[3::4]
    return QuestionBank(groups=[[text for text in given if text not in held_out]], held_out=held_out or given)


def _split(documents: Iterable[str], notes: int) -> tuple[list[str], list[str]]:
    """The notes to score on and those to fit on, in an order that the files' order cannot change."""
    openings = list(dict.fromkeys(map(opening, split(documents, 0)[0])))
    if len(openings) < _LEAST_NOTES or notes < _LEAST_NOTES:
        raise AuditError(f"A lens needs at least {_LEAST_NOTES} notes that begin differently, and {NOTES} is usual.")
    reserved = min(_HELD_OUT_NOTES, len(openings) // 4)
    return openings[:reserved][: notes // 3], openings[reserved:][:notes]
