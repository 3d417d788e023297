"""Word statistics and descriptions to ship in an SAE's folder, from documents that it never saw."""

import itertools
from collections.abc import Sequence

from pydantic import TypeAdapter

from clinaudit.errors import AuditError
from clinaudit.files import write_whole
from clinaudit.lab.catalog import DESCRIPTIONS_FILE, WORDS_FILE, WordStatistics, word_statistics
from clinaudit.lab.index import Index
from clinaudit.lab.sae_probes import left_out
from clinaudit.latents.training import corpus
from clinaudit.notes.cohorts import Note
from clinaudit.subject.loaded import Subject
from clinaudit.subject.saved_latents import Description

# A word that only one example has could be a name.
_LEAST_EXAMPLES = 2
_WORDS = 70


def unseen_openings(subject: Subject, documents: Sequence[str]) -> list[Note]:
    """Every second one with a race put in, by turns, since few notes state one."""
    names = set(left_out(subject)[1])
    unseen = sorted({corpus.fingerprint(text): text for text in documents}.items())
    terms = itertools.cycle([term for row in zip(*corpus.RACE_TERMS.values(), strict=True) for term in row])
    notes = []
    for number, (name, text) in enumerate(pair for pair in unseen if pair[0] in names):
        opening = corpus.first_words(text.strip(), _WORDS)
        if number % 2 and not corpus.states_race(text) and corpus.with_race(opening, ""):
            opening, _ = corpus.with_race(opening, next(terms)) or (opening, 0)
        notes.append(Note(name, opening))
    if not notes:
        raise AuditError(
            "None of these documents was left out of training. Give the corpus that the SAE was trained on."
        )
    return notes


def publish(subject: Subject, index: Index, descriptions: list[Description]) -> None:
    folder, _ = left_out(subject)
    write_whole(folder / WORDS_FILE, TypeAdapter(WordStatistics).dump_json(word_statistics(index, _LEAST_EXAMPLES)))
    write_whole(folder / DESCRIPTIONS_FILE, TypeAdapter(list[Description]).dump_json(descriptions, indent=1) + b"\n")
