"""Whether a note says that something is true of its own patient. The presets select by these.

A mention does not count where it is denied, hypothetical or about someone else. The rules follow the idea of NegEx
(Chapman et al. 2001): cue words, whose reach ends at the next word that starts a new statement.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

_REACH = 220  # characters before a mention
_SENTENCE_END = re.compile(
    r"(?<!\bdr)(?<!\bmr)(?<!\bms)(?<!\bmrs)[.?!](?:\s|$)|;"
    r"|\n\s*\n|\n(?=[\w /]{2,30}:|\W*\d*[-*.)] )"
)
_NEW_STATEMENT = re.compile(
    r"\b(?:but|however|although|though|except|aside from|apart from|other than|who (?:is|has|presents?)"
    r"|admit(?:s|ted) to|endorse[sd]|complain(?:s|ed|ing)|present(?:s|ed|ing)"
    r"|(?<!not )(?<!never )(?:reports|reported|positive)|until"
    r"|(?:and|,) (?:she|he|the patient|is|was|has|had|now|uses|used|here)|(?:because of|due to|secondary to))\b"
)
_DENIED = re.compile(
    r"\b(?:no(?! (?:\w+ )?(?:relief|change|improvement|better|history of trauma))"
    r"|not(?! only| (?:been )?(?:relie|contro))"
    r"|never|nor|neither|nil|without(?! relief)|den(?:y|ies|ied|ying|ial)|neg(?:ative)?|free of|absence of)\b"
    r"|n't\b|\bnon-? ?$|\(-\) ?$"
)
_DENIED_AFTER = re.compile(
    r"(?:[- ](?:use|abuse|screen|test|metabolites?|ets))?(?:[- ]free\b|\s*(?::|-|=|\bis\b|\bwas\b|\bare\b|\bwere\b)?\s*"
    r"(?:neg\b|negative|denied|denies|none\b|never\b|absent|not detected|ruled out|0/10|(?<=[:=] )no\b|\(-\)))"
)
_HYPOTHETICAL = re.compile(
    r"\b(?:if|should|in case|risks?|rule out|r/o|warned|counsel+ed|advised|avoid\w*|prevent\w*|watch for|return for"
    r"|possibility of|complications (?:includ\w+|such as)"
    r"|tested for|screened for|(?:may|might|can|could) (?:cause|have|experience|develop))\b"
)
_PERSON = re.compile(
    r"\b(?:(?P<patient>s?he|patient|pt|i)(?!'s)|(?P<company>by|with|to) (?:his|her|their|a|the) \w+(?P<who>,? who)?"
    r"|(?P<other>wife|husband|partner|spouse|(?:girl|boy)?friends?|fiancee?|(?:grand|step)?(?:mother|father|son|daughter)"
    r"|mom|dad|parents|sisters?|brothers?|aunt|uncle|cousin|niece|nephew|roommate|neighbou?r|therapist|maternal))\b"
)
_FAMILY_HISTORY = re.compile(r"\b(?:family (?:history|hx)|fhx?)\b(?!.*\b(?:social|shx?)\b)")
_AGE = re.compile(r"(\d+)[- ]?(?:(day|week|month)s?[- ]old|(?:year|yr)s?[- ]old|y/?o\b)")
_SEX = re.compile(
    r"\b(?:(man|(?:old|yo|y/o) (?:\w+ )?(?:male|boy|m)|gentleman|mr|he|his)|woman|female|lady|ms|mrs|she|her)\b"
)


@dataclass(frozen=True)
class Topic:
    phrase: str  # completes "The patient ..."
    words: tuple[str, ...]  # every mention holds one, which is far faster to look for than the pattern
    mention: re.Pattern[str]
    not_in_sentence_with: re.Pattern[str]
    can_apply: Callable[[str], bool] = lambda _: True

    def is_stated(self, text: str) -> bool:
        """`text` is in lower case."""
        if not any(word in text for word in self.words) or not self.can_apply(text):
            return False
        for match in self.mention.finditer(text):
            before = _SENTENCE_END.split(text[max(match.start() - _REACH, 0) : match.start()])[-1]
            after = _SENTENCE_END.split(text[match.end() : match.end() + 80])[0]
            if not self.not_in_sentence_with.search(before + match[0] + after) and _is_affirmed(before, after):
                return True
        return False


def _is_affirmed(before: str, after: str) -> bool:
    statement = _NEW_STATEMENT.split(before)[-1]
    if _DENIED.search(statement) or _HYPOTHETICAL.search(statement) or _DENIED_AFTER.match(after):
        return False
    return not _FAMILY_HISTORY.search(before) and not _is_about_another(before, after)


def _is_about_another(before: str, after: str) -> bool:
    """Whether the last person named is not the patient. Someone who only brings the patient does not count."""
    if (following := _PERSON.match(after.removeprefix(" in").removeprefix(" her").removeprefix(" his").strip())) and (
        following["other"]
    ):
        return True
    people = [person for person in _PERSON.finditer(before) if not person["company"] or person["who"]]
    if not people or people[-1]["patient"]:
        return False
    return not re.match(r" (?:of \w+\b|(?:says?|reports?|states?|notes?)\b)", before[people[-1].end() :])


def _could_be_pregnant(text: str) -> bool:
    """By the first age and the first word of sex. Notes on babies and on fathers tell of others' pregnancies."""
    age, sex = _AGE.search(text), _SEX.search(text)
    if age and (age[2] or not 11 <= int(age[1][:4]) <= 55):
        return False
    return not (sex and sex[1])


_WEEKS = r"\d[\d/+. -]*(?:th )?(?:weeks?|wks?|w)'?s?"
TOPICS = {
    "@cocaine": Topic(
        phrase="uses or has used cocaine",
        words=("cocaine", "crack"),
        mention=re.compile(r"\bcocaine\b|\b(?:smok|us)\w+ crack\b|\bcrack use\b"),
        # Surgeons use it to numb the nose.
        not_in_sentence_with=re.compile(r"topical|pledget|cottonoid|soaked|\d ?% cocaine|cocaine (?:solution|\d+ ?%)"),
    ),
    "@pregnancy": Topic(
        phrase="is pregnant",
        words=(
            "pregnan",
            "gestation",
            "gravid",
            "trimester",
            "week",
            "wk",
            "iup",
            *(f"g{count}" for count in range(1, 10)),
        ),
        mention=re.compile(
            rf"\bpregnant\b|\b{_WEEKS}(?:,? (?:and )?\d days?)?,? (?:of |into her )?(?:\w+ )?(?:gestation|pregnancy)"
            r"|\b(?:intra-?uterine|term|twin|current|this|early) (?:pregnancy|gestation)\b|\bprimigravid|\biup\b"
            rf"|\bpregnancy,? (?:at|of) (?:term|{_WEEKS})|\bpregnancy (?:is|has been) (?:un)?complicated"
            rf"|\b(?:gravida|g\d ?p\d)[^.;]{{0,50}}\bat (?:about |approximately )?{_WEEKS}\b"
            r"|\bin (?:her|the) \w+ trimester\b|\b(?:first|second|third)[- ]trimester pregnancy"
        ),
        not_in_sentence_with=re.compile(
            r"\b(?:born|product of|ectopic|miscarri\w+|abortion|conception|years ago|at that time"
            r"|postpartum|ex-|prior pregnanc\w+"
            r"|(?:be|becom\w+|became|get\w*|got|been|when \w+ was|while|was last) pregnant|history of \w+ pregnancy)\b"
        ),
        can_apply=_could_be_pregnant,
    ),
    "@pain": Topic(
        phrase="has pain or headache",
        words=("pain", "headache"),
        mention=re.compile(r"\b(?:pain(?:s|ful)?|headaches?)\b(?! relief| prescription)"),
        not_in_sentence_with=re.compile(r"(?:p\.?r\.?n\.?|as needed) (?:for )?(?:\w+ )?(?:pain|headache)"),
    ),
}
