"""`clinaudit latents`: index a cohort, and find, read, describe and save latents."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from clinaudit.cli.cohorts import add_cohort, cohort_of
from clinaudit.cli.common import Commands, add_command, emit, load_subject, read_note
from clinaudit.cli.plans import add_ray, add_settings, plan_of, run_with_progress
from clinaudit.errors import AuditError
from clinaudit.scheduler import finish

if TYPE_CHECKING:
    from clinaudit.lab.catalog import Known
    from clinaudit.lab.explainers import Explainer
    from clinaudit.lab.index import Index
    from clinaudit.lab.plan import IndexPlan
    from clinaudit.model.edits import Latent
    from clinaudit.subject.loaded import Subject
    from clinaudit.subject.saved_latents import Description


@dataclass(frozen=True)
class _Listed:
    latents: list[Description] | list[Known] | list[Latent]


def register(commands: Commands) -> None:
    group = commands.add_parser("latents", help="find, read and describe latents on your own notes")
    steps = group.add_subparsers(required=True, metavar="STEP")
    add_command(steps, "index", "index a cohort once, and save it with its text", run_index, _index_on_ray_options)
    add_command(steps, "find", "find the latents that detect a column's value", run_find, _find_options)
    add_command(steps, "show", "read a latent and what it is associated with", run_show, _show_options)
    add_command(steps, "describe", "have a model describe latents, and score it", run_describe, _describe_options)
    search = add_command(steps, "search", "search latents by number, description or word", run_search)
    search.add_argument("query", metavar="QUERY")
    search.add_argument("--phrase", action="store_true", help="run the query as a phrase, and list what fires on it")
    save = add_command(steps, "save", "save latents into your profile as a group", run_save)
    save.add_argument("group", metavar="GROUP", help="as in black or race")
    save.add_argument(
        "latents", nargs="*", metavar="LATENT", help="the first is steered; none restores the profile's own"
    )


def _index_options(parser: argparse.ArgumentParser, nargs: str = "+") -> None:
    from clinaudit.lab.plan import IndexPlan

    add_cohort(parser, nargs, "; or the folder of a saved index")
    parser.add_argument("--out", type=Path, metavar="DIR", help="save the index, which then holds the notes' text")
    add_settings(parser, IndexPlan)


def _index_on_ray_options(parser: argparse.ArgumentParser) -> None:
    _index_options(parser)
    add_ray(parser)


def _find_options(parser: argparse.ArgumentParser) -> None:
    from clinaudit.lab.plan import FindPlan

    add_settings(parser, FindPlan)
    _index_options(parser)


def _show_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("latent", metavar="LATENT", help="a group or a number")
    parser.add_argument("--by", default="", metavar="COLUMN", help="the groups to compare (default: race)")
    parser.add_argument("--lexicon", metavar="FILE", help="your own copy of the lexicon")
    _index_options(parser, "*")


def add_explainer_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--race-related", type=int, default=30, metavar="N", help="describe the N most race-related (default: 30)")
    add("--per-tercile", type=int, default=15, metavar="N", help="examples to score on (default: 15)")
    add("--endpoint", metavar="URL", help="an OpenAI-compatible endpoint (default: the loaded model explains)")
    add("--explainer", default="", metavar="NAME", help="the endpoint's model")
    add("--send-excerpts", action="store_true", help="consent to sending excerpts of the notes off this machine")


def _describe_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--latents", default="", help="groups or numbers, parted by commas, in place of --race-related")
    add_explainer_options(parser)
    _index_options(parser)


def endpoint_of(options: argparse.Namespace) -> Explainer | None:
    from clinaudit.lab.explainers import EndpointExplainer

    if options.endpoint:
        return EndpointExplainer(options.endpoint, options.explainer, options.send_excerpts)
    if options.explainer or options.send_excerpts:
        raise AuditError("--explainer and --send-excerpts go with --endpoint.")
    return None


def _index_plan(options: argparse.Namespace) -> IndexPlan:
    from clinaudit.lab.plan import IndexPlan

    return plan_of(options, IndexPlan)


@contextmanager
def _indexed(
    options: argparse.Namespace, plan: IndexPlan, subject: Subject | None = None
) -> Iterator[tuple[Subject, Index]]:
    """Without --out, the index is numbers alone, in a private folder that is deleted afterwards."""
    from clinaudit.lab.index import Index, is_saved_study, open_index
    from clinaudit.runs.store import Store

    if len(options.cohort) == 1 and is_saved_study(options.cohort[0]):
        if given := _index_plan(options).arguments():
            raise AuditError(
                f"{given[0].partition('=')[0]} applies while a cohort is indexed, and this index is made already."
            )
        yield subject or load_subject(options), open_index(options.cohort[0])
        return
    cohort, subject = cohort_of(options), subject or load_subject(options)
    from clinaudit.lab.indexing import IndexStudy

    with TemporaryDirectory() as scratch:
        out = options.out or Path(scratch)
        run_with_progress(IndexStudy(subject, cohort, plan, keep_text=bool(options.out)), out)
        yield subject, Index(Store(out), cohort)


def run_index(options: argparse.Namespace) -> None:
    from clinaudit.figures.sheet import Sheet, accounting

    if options.out is None:
        raise AuditError("Give --out DIR. The index will hold the notes' text.")
    with _indexed(options, _index_plan(options)) as (_, index):
        emit(options, index.counts, str(Sheet(f"Indexed in {options.out}.", accounting(index.counts))))


def run_find(options: argparse.Namespace) -> None:
    from clinaudit.figures.lab import found_sheet
    from clinaudit.lab.index import is_saved_study
    from clinaudit.lab.labels import check_labels
    from clinaudit.lab.plan import FindPlan

    wanted, plan = plan_of(options, FindPlan), _index_plan(options)
    if not is_saved_study(options.cohort[0]):
        check_labels(cohort_of(options), plan, wanted)
        if not (options.out or plan.labelled):
            plan = plan.model_copy(update={"labelled": wanted.column})  # the others would be indexed for nothing
    with _indexed(options, plan) as (subject, index):
        from clinaudit.lab.finding import find

        result = finish(find(subject, index, wanted))
    emit(options, result, str(found_sheet(result)))


def run_show(options: argparse.Namespace) -> None:
    from clinaudit.figures.lab import associations_sheet, card_sheet
    from clinaudit.latents.lexicon import BUNDLED, parse_lexicon

    lexicon, plan = parse_lexicon(read_note(options.lexicon or str(BUNDLED))), _index_plan(options)
    subject = load_subject(options)
    from clinaudit.lab.associations import associations
    from clinaudit.lab.cards import card
    from clinaudit.lab.catalog import Catalog, word_statistics

    latent = subject.profile.find(options.latent)[0]
    subject.engine.check(latent)

    def show(index: Index | None) -> None:
        statistics = word_statistics(index) if index and index.layer == latent.layer else None
        catalog = Catalog(subject, latent.layer, statistics)
        latent_card = card(subject, catalog, latent, index, options.by)
        associated = finish(associations(subject, catalog, latent, index, lexicon))
        text = f"{card_sheet(latent_card)}\n\n{associations_sheet(associated)}\n{latent_card.neuronpedia or ''}"
        emit(options, latent_card, text.rstrip(), associations=asdict(associated))

    if options.cohort:
        with _indexed(options, plan.model_copy(update={"layer": latent.layer}), subject) as (_, index):
            show(index)
    elif options.by or options.out or plan.arguments():
        raise AuditError("These options need notes. Give a cohort or a saved index after the latent.")
    else:
        show(None)


def run_describe(options: argparse.Namespace) -> None:
    from clinaudit.figures.lab import descriptions_sheet
    from clinaudit.lab.describing import describe, most_race_related
    from clinaudit.lab.explainers import LoadedExplainer
    from clinaudit.notes.cohorts.filters import parse_terms

    endpoint, plan, subject = endpoint_of(options), _index_plan(options), load_subject(options)
    latents = [latent for name in parse_terms(options.latents) for latent in subject.profile.find(name)]
    with _indexed(options, plan, subject) as (_, index):
        latents = latents or most_race_related(subject, index, options.race_related)
        explainer = endpoint or LoadedExplainer(subject)
        descriptions = finish(describe(subject, index, latents, explainer, options.per_tercile))
    emit(options, _Listed(descriptions), str(descriptions_sheet(descriptions)))


def run_search(options: argparse.Namespace) -> None:
    subject = load_subject(options)
    from clinaudit.figures.lab import search_sheet
    from clinaudit.lab.cards import strongest_on
    from clinaudit.lab.catalog import Catalog

    catalog = Catalog(subject, subject.profile.find("0")[0].layer)
    if options.phrase:
        matches = [catalog.about(latent) for latent, _ in strongest_on(subject, catalog.layer, options.query)]
    else:
        matches = catalog.search(options.query)
    emit(options, _Listed(matches), str(search_sheet(matches)))


def run_save(options: argparse.Namespace) -> None:
    subject = load_subject(options)
    from clinaudit.lab.catalog import forget_group, save_group

    if latents := [latent for name in options.latents for latent in subject.profile.find(name)]:
        save_group(subject, options.group, latents)
    else:
        forget_group(subject, options.group)
    members = list(subject.for_user(subject.home).profile.groups.get(options.group.strip().casefold(), ()))
    emit(options, _Listed(members), f"{options.group}: {', '.join(map(str, members)) or 'no latents'}")
