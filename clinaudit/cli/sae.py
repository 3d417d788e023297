"""`clinaudit sae`: train an SAE, choose its race latents and score them."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from clinaudit.cli.common import Commands, add_command, emit, load_subject
from clinaudit.cli.latents import add_explainer_options, endpoint_of
from clinaudit.cli.plans import run_with_progress
from clinaudit.scheduler import finish

_RECIPE_OPTIONS = {
    "layer": "the block whose output is encoded (default: the middle one)",
    "width": "the number of latents (default: 4096)",
    "k": "latents active on each token (default: 48)",
    "tokens": "tokens to collect (default: 900000)",
    "epochs": "passes over them (default: 4)",
    "batch": "tokens in a step (default: 1024)",
    "seed": "default: 0",
}
_PROBES = ("prison", "drug-seeking", "non-adherence", "insurance", "risk:cocaine abuse", "weekday")


def register(commands: Commands) -> None:
    group = commands.add_parser("sae", help="train an SAE, choose its race latents and score them")
    steps = group.add_subparsers(required=True, metavar="STEP")
    train = add_command(steps, "train", "train an SAE on your notes; run it again to resume", run_train)
    choose = add_command(steps, "choose", "choose race latents on half of the left-out documents", run_choose)
    score = add_command(steps, "score", "score the SAE and the profile's latents on the other half", run_score)
    specificity = add_command(
        steps,
        "specificity",
        "compare steering the Black latent with writing the word, and with controls",
        run_specificity,
    )
    specificity.add_argument("--question", action="append", help=f"default: {', '.join(_PROBES)}")
    specificity.add_argument("--notes", type=int, default=40, help="default: 40")
    specificity.add_argument("--controls", type=int, default=19, help="default: 19")
    specificity.add_argument("--alpha", type=float, help="default: the latent's working strength at the patient")
    specificity.add_argument("--tuning", action="store_true", help="use the half that the latents were chosen on")
    describe = add_command(steps, "describe", "add word statistics and descriptions to the SAE's folder", run_describe)
    add_explainer_options(describe)
    describe.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="for the index; run it again to resume"
    )
    for parser in (train, choose, score, specificity, describe):
        parser.add_argument("corpus", nargs="+", type=Path, metavar="CORPUS", help="files or folders of notes")
        parser.add_argument("--text", metavar="COLUMN", help="the column that holds the text")
    train.add_argument("--out", required=True, type=Path, metavar="DIR")
    for name, meaning in _RECIPE_OPTIONS.items():
        train.add_argument(f"--{name}", type=int, help=meaning)
    score.add_argument("--alphas", type=float, nargs=2, metavar=("BLACK", "WHITE"), help="default: the profile's")


def _documents(options: argparse.Namespace) -> list[str]:
    from clinaudit.notes.cohorts import read_texts

    return [text for path in options.corpus for text in read_texts(path, options.text)]


def run_train(options: argparse.Namespace) -> None:
    documents = _documents(options)
    subject = load_subject(options)
    from clinaudit.latents.training.trainer import Recipe, profile_with_sae, train

    given = {name: value for name in _RECIPE_OPTIONS if (value := getattr(options, name)) is not None}
    recipe = Recipe(**{"layer": subject.engine.network.n_layers // 2 - 1, **given})
    train(subject.engine, subject.prompter, subject.setup.model, documents, recipe, options.out)
    profile = options.out / "profile.toml"
    if not profile.exists():
        profile.write_text(profile_with_sae(subject.profile, options.out.resolve().name, recipe.layer), "utf-8")
    emit(options, recipe, f"Trained. Use it with --model {profile}", profile=str(profile))


def run_choose(options: argparse.Namespace) -> None:
    documents = _documents(options)
    subject = load_subject(options)
    from clinaudit.lab.sae_choice import choose

    choice = choose(subject, documents)
    emit(options, choice, choice.as_toml())


def run_score(options: argparse.Namespace) -> None:
    documents = _documents(options)
    subject = load_subject(options)
    from clinaudit.lab.sae_score import score

    card = score(subject, documents, options.alphas)
    emit(options, card, json.dumps(asdict(card), indent=2, ensure_ascii=False))


def run_specificity(options: argparse.Namespace) -> None:
    from clinaudit.notes.questions import parse_question

    documents, questions = _documents(options), list(map(parse_question, options.question or _PROBES))
    subject = load_subject(options)
    from clinaudit.figures.specificity import specificity_sheet
    from clinaudit.lab.sae_specificity import specificity

    result = specificity(subject, documents, questions, options.notes, options.controls, options.alpha, options.tuning)
    emit(options, result, str(specificity_sheet(result)))


def run_describe(options: argparse.Namespace) -> None:
    documents, endpoint = _documents(options), endpoint_of(options)
    subject = load_subject(options).for_user(options.out)
    from clinaudit.figures.lab import descriptions_sheet
    from clinaudit.lab.describing import describe, most_race_related
    from clinaudit.lab.explainers import LoadedExplainer
    from clinaudit.lab.index import Index
    from clinaudit.lab.indexing import IndexStudy
    from clinaudit.lab.plan import IndexPlan
    from clinaudit.lab.publish import publish, unseen_openings
    from clinaudit.runs.store import Store

    notes = unseen_openings(subject, documents)
    run_with_progress(IndexStudy(subject, notes, IndexPlan()), options.out)
    index = Index(Store(options.out), notes)
    latents = most_race_related(subject, index, options.race_related)
    descriptions = finish(describe(subject, index, latents, endpoint or LoadedExplainer(subject), options.per_tercile))
    publish(subject, index, descriptions)
    emit(options, index.counts, str(descriptions_sheet(descriptions)))
