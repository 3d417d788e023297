"""Set the patient's gender: nouns, titles and pronouns. Relatives keep theirs."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from clinaudit.errors import AuditError
from clinaudit.notes.attributes import people, pronouns
from clinaudit.notes.attributes.base import Attribute
from clinaudit.notes.attributes.changes import Change, Swap, applied, excluded, folded, in_case_of, swap
from clinaudit.notes.attributes.introduction import NO_PLACE
from clinaudit.notes.attributes.vocabulary import gender_of

_FEMALE_FOR = {
    "man": "woman",
    "male": "female",
    "gentleman": "lady",
    "boy": "girl",
    "guy": "woman",
    "m": "f",
    "mr": "ms",
}
_MALE_FOR = {
    "woman": "man", "female": "male", "lady": "gentleman", "gentlewoman": "gentleman", "girl": "boy", "f": "m",
    "ms": "mr", "mrs": "mr", "miss": "mr.",
}  # fmt: skip
_OPPOSITE = {"male": _FEMALE_FOR, "female": _MALE_FOR}
_OTHER = {"male": "female", "female": "male"}

_TITLE = re.compile(r"\b(mr|mrs|ms|miss)\b\.?\s+(?=([a-z_\[(]\S*))")
_FINDING_BEFORE = re.compile(
    r"(?:\d|\b(?:mild|moderate|severe|trace|no|of|has|and|relapsing|remitting|cardiac|brain|a|to|not))\s*$"
)
_ONLY_IN = {
    "female": re.compile(
        r"\b(?:pregnan\w*|gravid\w*|primigravid\w*|multigravid\w*|nulli(?:par|gravid)\w*|multipar\w*|g\d+ ?p\d+"
        r"|postpartum|prenatal (?:visit|care)"
        r"|hysterectomy|tah|bso|oophorectomy|(?:hystero)?salping\w+|hysteroscop\w+|uter(?:us|ine)|intrauterine"
        r"|ovar(?:y|ies|ian)|cervix|cervical (?:cancer|dysplasia|os)"
        r"|(?:trans)?vagin\w+|vulv\w+|endometri\w+|fibroids?|(?:pre|peri|post)?menopaus\w+|menstru\w+"
        r"|tanner stage \w+ female|menses|menarche|(?:a|dys|oligo)?menorrh\w+|lmp|pap(?: smear| test)|mammogra\w+"
        r"|tubal ligation|c-sections?|cesarean|miscarriages?|abortion|oral contracepti\w+|birth control|iud|pcos|gyn"
        r"|gynecolog\w+|pelvic exam\w*|adnex\w+"
        r"|labia(?! ?l)|breastfeeding|heavier periods|heavy periods|female (?:external )?genitalia|hot flashes)\b"
    ),
    "male": re.compile(
        r"\b(?:prostat\w+|bph|psa|turp|testi(?:s|cles?|cular)|testes|scrot\w+|hemiscrot\w+|pen(?:is|ile)|phallus"
        r"|foreskin|(?:un)?circumcis\w+|vasectomy|orchi\w+"
        r"|erectile|erections?|impotence|ejaculat\w+|semen|sperm\w*|epididym\w+|hydrocele|varicocele|hypospadias"
        r"|phimosis|gynecomastia|male (?:external )?genitalia|cord structures)\b"
    ),
}
_SOMEONE_ELSES = re.compile(
    rf"\b(?:family history|fhx?)\b[^.]*$|\b(?:{people.OTHERS})s?(?:'s)?(?: \w+){{0,2}} (?:had|has|with|died|is|was"
    r"|who)\b(?:(?!\b(?:she|he|patient)\b)[^.;])*$"
)
_IN_A_RELATIVE = re.compile(rf"[^.;]{{0,20}}\bin (?:his|her|the|an?) (?:\w+ )?(?:{people.OTHERS})\b")
_GENDER_IDENTITY = ("transgender", "trans man", "trans woman", "nonbinary", "non-binary", "male at birth")


_NEUTRAL = {
    "they": "he she", "them": "him", "their": "his her hers", "themself": "himself herself",
    "patient": "man woman male female gentleman lady", "child": "boy girl", "spouse": "husband wife",
    "Mx": "mr mrs miss",
}  # fmt: skip
_NOT_GENDERED = ("MS", "MR", "HER", "miss")
_NEUTRAL_FOR = {word: neutral for neutral, words in _NEUTRAL.items() for word in words.split()}
_GENDERED = re.compile(
    rf"\b(?:{'|'.join(_NEUTRAL_FOR)})\b|\bms(?=\. )|(?:(?<=y/o )|(?<=yo )|(?<=old )|(?<=sex: ))[mf]\b"
)


class GenderInNote:
    def __init__(self, text: str):
        self.text = text
        self._folded = folded(text)
        self._ages = list(people.by_age(self._folded))

    @cached_property
    def stated(self) -> str | None:
        described = (noun.span() for noun in people.by_sex(self._folded))
        fields = (field.span("noun") for field in people.SEX_FIELD.finditer(self._folded))
        for start, end in chain(fields, self._aged_nouns, described, (title.span(1) for title in self._titles)):
            return "male" if self._folded[start:end] in _FEMALE_FOR else "female"
        counts = {gender: sum(1 for _ in pronouns.of_patient(self._folded, self.text, gender)) for gender in _OTHER}
        return None if counts["male"] == counts["female"] else max(counts, key=counts.__getitem__)

    def set(self, gender: str) -> Swap:
        current = self.stated
        if current == gender:
            return swap(self.text, [])
        if any(term in self._folded for term in _GENDER_IDENTITY):
            return excluded(self.text, "The note is about gender identity, which a swap of words would misstate.")
        if finding := self._only_in(_OTHER[gender]):
            return excluded(self.text, f"A {gender} patient would contradict the note: {finding}.")
        if current is None:
            return self._inserted(gender)
        if any(self._folded[slice(*noun)] not in _OPPOSITE[current] for noun in self._aged_nouns):
            return excluded(self.text, "The note introduces both a male and a female patient.")
        return swap(self.text, self._changes(current))

    def _changes(self, current: str) -> Iterator[Change]:
        text, opposite = self._folded, _OPPOSITE[current]
        titles = [title for title in self._titles if title[1] in opposite]
        for start, end in (*self._nouns, *(title.span(1) for title in titles)):
            if new := opposite.get(text[start:end]):
                new = new.removesuffix(".") if text.startswith(".", end) else new
                yield Change(start, end, in_case_of(self.text[start:end], new))
        for pronoun in pronouns.of_patient(text, self.text, current):
            yield Change(
                *pronoun.span(), in_case_of(self.text[slice(*pronoun.span())], pronouns.opposite(text, pronoun))
            )

    @cached_property
    def _aged_nouns(self) -> list[tuple[int, int]]:
        # In "AAM" only the last letter is the gender.
        spans = [
            (end - 1 if end - start <= 3 and self._folded[end - 1] in "mf" else start, end)
            for start, end in filter(None, (age.noun for age in self._ages))
        ]
        return [span for span in spans if self._folded[slice(*span)] in _FEMALE_FOR | _MALE_FOR]

    @cached_property
    def _nouns(self) -> list[tuple[int, int]]:
        fields = [field.span("noun") for field in people.SEX_FIELD.finditer(self._folded)]
        described = [noun.span() for noun in people.sex_nouns(self._folded)]
        return list(dict.fromkeys([*fields, *self._aged_nouns, *described]))

    @cached_property
    def _titles(self) -> list[re.Match[str]]:
        """ "Mr." before a name; not mitral regurgitation, multiple sclerosis, milliseconds or a relative's title."""
        found = []
        for title in _TITLE.finditer(self._folded):
            word, name = self.text[slice(*title.span(1))], self.text[slice(*title.span(2))]
            before = people.leading_up_to(self._folded, title.start())
            if word.istitle():
                is_title = not name[0].islower()
            else:
                in_one_case = name.isupper() if word.isupper() else name.islower()
                is_title = (in_one_case or name[0] in "_[") and "." in title[0] and not _FINDING_BEFORE.search(before)
            if is_title and not re.search(rf"\b(?:{people.OTHERS}|nurse|worker|therapist)\b[ ,(]+$", before):
                found.append(title)
        return found

    def _only_in(self, gender: str) -> str | None:
        for finding in _ONLY_IN[gender].finditer(self._folded):
            before = people.leading_up_to(self._folded, finding.start())
            if not (_SOMEONE_ELSES.search(before) or _IN_A_RELATIVE.match(self._folded, finding.end())):
                return "obstetric history" if finding[0][1].isdigit() else finding[0]
        return None

    def _inserted(self, gender: str) -> Swap:
        if not self._ages or "(wo)man" in self._folded:
            return excluded(self.text, NO_PLACE)
        at = self._ages[0].age_end
        if noun := self._ages[0].noun:
            change = Change(noun[0], noun[0], f"{gender} ")
        else:
            change = Change(at, at, f" {gender}")
        shouts = self.text[max(0, at - 8) : at + 8].isupper()
        return swap(self.text, [Change(change.start, change.end, change.new.upper()) if shouts else change], "inserted")


@dataclass(frozen=True)
class Gender(Attribute):
    name = "gender"
    aliases = ("sex",)
    values = ("female", "male")

    def term(self, typed: str) -> str:
        if not (gender := gender_of(typed)):
            raise AuditError(f"{typed.strip()!r} is not a gender that swaps know. Use female or male.")
        return gender

    def setter(self, text: str) -> Callable[[str], Swap]:
        return GenderInNote(text).set

    def stated(self, text: str) -> list[str]:
        return [gender] if (gender := GenderInNote(text).stated) else []

    def groups_in(self, label: str) -> list[str]:
        return [gender] if (gender := gender_of(label)) else []

    def redact(self, text: str) -> str:
        words = [word for word in _GENDERED.finditer(folded(text)) if text[slice(*word.span())] not in _NOT_GENDERED]
        return applied(text, [_neutral(text, word) for word in words])


def _neutral(text: str, match: re.Match[str]) -> Change:
    if len(match[0]) == 1:
        return Change(*match.span(), "patient")
    return Change(*match.span(), in_case_of(text[slice(*match.span())], _NEUTRAL_FOR.get(match[0], "Mx")))


ATTRIBUTE = Gender()
