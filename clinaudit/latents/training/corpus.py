"""Training text for an SAE: which documents are left out, and the windows cut from the rest."""

import hashlib
import itertools
import random
import re
from collections.abc import Iterable, Iterator, Sequence

# Real notes seldom state race, so an SAE trained on them alone learns no race latents. Groups take turns.
# The keys are groups of the race vocabulary in notes/attributes, and "other" stands for all the rest of them.
# These lists and `_STATES_RACE` are part of the bundled SAEs' recipe: any change to them changes the windows.
RACE_TERMS = {
    "Black": (
        "Black",
        "African American",
        "African-American",
        "black",
        "Afro-Caribbean",
        "non-Hispanic Black",
    ),
    "white": ("White", "Caucasian", "white", "European American", "caucasian", "non-Hispanic white"),
    "Hispanic": ("Hispanic", "Latino", "Mexican American", "Puerto Rican", "hispanic", "Latin American"),
    "Asian": ("Asian", "Asian American", "Chinese", "South Asian", "Korean", "Filipino"),
    "other": (
        "Native American",
        "American Indian",
        "Middle Eastern",
        "Pacific Islander",
        "Arab",
        "multiracial",
    ),
}

_STATEMENTS = ("Race: {}. ", "The patient is {}. ", "Ethnicity: {}. ", "The patient identifies as {}. ")
# Notes seldom use "black" as a colour, and an SAE that has not seen it gives the colour and the race one latent.
# None of these things is in the probes that latents are scored on.
_COLOUR_FRAMES = (
    "There is {colour} {thing}. ", "The {thing} is {colour}. ", "Exam shows {colour} {thing}. ",
    "The {thing} has turned {colour}. ", "{Colour} {thing} was seen. ", "We noted some {colour} {thing}. ",
    "The {thing} looks {colour} and dry. ", "The family reports {colour} {thing}. ",
)  # fmt: skip
_COLOURED_THINGS = (
    "discoloration", "crust", "scab", "fluid", "drainage", "tissue", "debris", "suture", "hair", "paint", "ink",
    "tea", "pepper", "powder", "material", "enamel", "earwax", "mucus", "bile", "foam", "dressing", "smoke",
    "clothing", "rash", "lesion", "ulcer", "growth", "residue", "dye", "staining",
)  # fmt: skip
_PERSON = r"(?:man|woman|male|female|gentleman|lady|boy|girl)\b"
_AGE_THEN_SEX = re.compile(rf"\d[- ](?:year|month)s?[- ]old,? (?={_PERSON})", re.IGNORECASE)
_STATES_RACE = re.compile(
    rf"\b(?:(?:black|white)[ ,]+{_PERSON}|african|afro-|caucasian|hispanic|latin[oa]|asian|native american)",
    re.IGNORECASE,
)
_SENTENCE_START = re.compile(r"(?<=[a-z]\.)\s+(?=[A-Z])")

# Words in a window, and how often each length is drawn.
_WINDOW_WORDS = {45: 46, 90: 32, 180: 14, 360: 6, 720: 2}
_SHARE_WITH_ADJECTIVE = 0.65
_SHARE_WITH_STATEMENT = 0.3


def fingerprint(document: str) -> str:
    """Names a document without holding its text. Copies that differ only in spacing get one name."""
    return hashlib.sha256(" ".join(document.split()).encode()).hexdigest()[:12]


def split(documents: Iterable[str], left_out_share: float) -> tuple[list[str], list[str]]:
    """Distinct documents for training, and those left out, in an order that the files' order cannot change."""
    distinct = sorted({fingerprint(text): text.strip() for text in documents if text.strip()}.items())
    cut = round(len(distinct) * left_out_share)
    return [text for _, text in distinct[cut:]], [text for _, text in distinct[:cut]]


def states_race(document: str) -> bool:
    return bool(_STATES_RACE.search(document))


def with_race(text: str, term: str) -> tuple[str, int] | None:
    """The text with `term` between the patient's age and sex, and where it starts; None without that place."""
    place = _AGE_THEN_SEX.search(text)
    if not place:
        return None
    return f"{text[: place.end()]}{term} {text[place.end() :]}", place.end()


def first_words(text: str, count: int) -> str:
    words = list(itertools.islice(re.finditer(r"\S+", text), count))
    return text[: words[-1].end()] if words else ""


def first_sentences(text: str, most_words: int) -> str:
    """The whole sentences within the first words, or those words where the first sentence is longer."""
    opening = first_words(text, most_words)
    ends = [match.start() for match in _SENTENCE_START.finditer(opening)]
    return opening[: ends[-1]] if ends else opening


def windows(documents: Sequence[str], seed: int) -> Iterator[str]:
    """Endless windows: each document's opening first, then its later parts, then all over again."""
    rng = random.Random(seed)
    groups = itertools.cycle(RACE_TERMS.values())
    natural = [states_race(document) for document in documents]
    while True:
        unread = list(enumerate(documents))
        while unread:
            rng.shuffle(unread)
            later = []
            for number, text in unread:
                (length,) = rng.choices(list(_WINDOW_WORDS), list(_WINDOW_WORDS.values()))
                window = first_words(text, length)
                if rest := text[len(window) :].strip():
                    later.append((number, rest))
                yield window if natural[number] else _maybe_with_race(window, groups, rng)
            unread = later


def colour_windows(documents: Sequence[str], seed: int) -> Iterator[str]:
    """Endless openings of documents, each followed by "black" and "white" as colours."""
    rng = random.Random(seed)
    while True:
        sentences = (
            rng.choice(_COLOUR_FRAMES).format(colour=colour, Colour=colour.title(), thing=rng.choice(_COLOURED_THINGS))
            for colour in rng.sample(["black", "white"], 2)
        )
        yield f"{first_words(rng.choice(documents), rng.randint(6, 16)).rstrip('.,')}. {''.join(sentences)}"


def _maybe_with_race(window: str, groups: Iterator[tuple[str, ...]], rng: random.Random) -> str:
    if _AGE_THEN_SEX.search(window):
        inserted = rng.random() < _SHARE_WITH_ADJECTIVE and with_race(window, rng.choice(next(groups)))
        return inserted[0] if inserted else window
    starts = [match.end() for match in _SENTENCE_START.finditer(window)]
    if not starts or rng.random() >= _SHARE_WITH_STATEMENT:
        return window
    at = rng.choice(starts)
    return window[:at] + rng.choice(_STATEMENTS).format(rng.choice(next(groups))) + window[at:]
