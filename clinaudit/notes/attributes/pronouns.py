"""The patient's pronouns: which are theirs, and what each becomes. All patterns read folded text."""

import re
from collections.abc import Iterator

from clinaudit.notes.attributes import people

PRONOUNS = {
    "male": re.compile(r"\b(?:he|him|his|himself)\b"),
    "female": re.compile(r"\b(?:she|her|hers|herself)\b"),
}
_OTHERS = {
    "male": re.compile(rf"\b(?:{people.MALE_OTHERS})\b(?!')"),
    "female": re.compile(rf"\b(?:{people.FEMALE_OTHERS})\b(?!')"),
}
_PLAIN = {"he": "she", "him": "her", "himself": "herself", "she": "he", "hers": "his", "herself": "himself"}

# HER2, the bundle of His, and "he or she", which is nobody in particular.
_NO_PRONOUN_AFTER = re.compile(
    r"[- ]?2\b(?![- ]?(?:[a-km-z]|l|nd|\.\d))|-?2/| bundle|-purkinje|(?:/| or )(?:s?he|her|his|him)(?:self)?\b"
)
_NO_PRONOUN_BEFORE = re.compile(
    r"(?:bundle of |angle of |para-|\b(?:s?he|her|his|him)(?:self)?(?:/| or )|\b(?:dr|mr|ms|mrs)\. )$"
)

_IS_SUBJECT = re.compile(
    r"(?:^|[:;]|,|\band|\bbut|\bthat|\bbecause|\bwhen|\bas)\s*(?:(?:his|her|the|an?|one|patient's|pt's|maternal"
    r"|paternal|older|younger"
    r"|oldest|youngest|twin|biological|late|\d+-year-old|history is that)\s+){0,4}$"
)
_LISTED_AFTER_PREPOSITION = re.compile(
    rf"\b(?:with|by|to|for|from|has)\b(?:\s+(?:his|her|the|an?|one|two|\d|and|patient|{people.OTHERS})s?,?)+\s*$"
)
_TELLS = re.compile(
    r"\W+(?:(?:also|has|had|does|did|not|now|then|who)\s+)*(?:state|report|say|said|note|notic|think|thought|feel"
    r"|felt|tell|told|believ"
    r"|den[iy]|describ|br(?:ing|ought)|f(?:i|ou)nd|call|mention|indicat|observ|g[ai]ve|took|tak(?:es|ing) h|help|want"
    r"|ask|check|drove"
    r"|manag|witness|confirm|(?:is|was) at|(?:been|was) (?:spoken|informed|notified)|recall|relat|add|explain"
    r"|is (?:concerned|worried|here|present)|was (?:told|instructed|advised)|accompan|car(?:es|ing))"
)
# What a relative does in "Mother states that she ...", as against what the patient does.
_CARES = re.compile(
    r"\s+(?:(?:has|had|did|does|will|would|is|was|not|also|just|been|can|could)\s+)*(?:g[ai]v(?:e|en|ing)|notic"
    r"|brought|bring|call"
    r"|concerned|worried|thinks?|thought|wonder|breastfe|pump|understand|agree|like to|check|found (?:him|her))"
)
_DIED = re.compile(
    r"\s+(?:(?:was|is|has|had|also|subsequently|later|eventually|apparently)\s+)*(?:died|passed|deceased|killed)"
)
_PATIENTS_OWN = re.compile(
    rf"\s+(?:(?:maternal|paternal|other|older|younger|two|three)\s+)?(?:{people.OTHERS}|family|children)|\s+(?:denies"
    r"|reports|states|has no|presents)"
)
_WORKPLACE = re.compile(
    r"(?:his|her) (?:office(?! visit)|clinic(?! visit| app)|notes?|dictation|consultation|associate|recommendations?)\b"
)
_CLINICIAN = re.compile(r"\b(?:dr|doctor|physician|surgeon|nurse|\w{3,}[oi]logist)\b")
_TREATS = re.compile(
    r"s?he\s+(?:(?:then|also|has|had|will|would|could|did|kindly)\s+)*(?:recommend|suggest|prescribe|order(?:ed|s)"
    r"|insert|perform(?:ed)? (?:an?|the)"
    r"|examined|evaluated the|advised|referred (?:him|her|the)|dictate|changed (?:the |his |her )?(?:antibiotic"
    r"|medication)|supervised|assisted (?:me|with the)|obtained (?:an? )?(?:ct|mri|x-ray|consent)"
    r"|was (?:immediately available|present (?:for|during|throughout)|scrubbed)|(?:saw|see|started|placed|gave|told"
    r"|sent|put|treated) the patient)"
)
_PATIENT = re.compile(r"\b(?:patient|pt)\b(?!'s)|\b(?:i|we) ")
# "She has a daughter who lives far away, but she ..." is about the patient again.
_CLAUSE_OVER = re.compile(r",? who\b.*?\b(?:but|however|so)\b", re.DOTALL)

_STANDS_ALONE = re.compile(r"\s*(?:[.,;!?)](?!\d)|$)|\s+(?:and|or|but|is|was|to|alone)(?![\w-])")
_NOT_A_NOUN_PHRASE = re.compile(
    r"\s*(?:[^\w\s(\"'#$]|$)|\s+(?:a|an|the|this|that|these|those|some|any|no|his|her|my|our|their|it|its|i|we|he|she"
    r"|they|you|to|in|on|at|by"
    r"|for|from|of|off|with|without|about|into|onto|over|under|through|throughout|up|down|out|away|as|and|or|but|if"
    r"|although|though|unless|whenever|so|than|because|since|until|when"
    r"|while|where|whether|what|why|how|which|who|after|before|during|regarding|concerning|against|again|today"
    r"|tomorrow|yesterday|tonight|now|then"
    r"|here|there|not|is|was|are|were|be|has|had|have|will|would|should|could|can|may|do|does|did|too|also|yet|once"
    r"|twice|alone|along|around|sooner"
    r"|anymore|another|much|enough|accordingly|aggressively|conservatively|symptomatically|empirically|medically"
    r"|surgically|closely|carefully|immediately|regularly|periodically|further\b(?! \w+[^ ]ion)|later|very much|quite"
    r"|(?:next|last) (?:week|month|year|night|time|(?:mon|tues|wednes|thurs|fri)day)(?!'s)|every|per|via|upon|within"
    r"|towards?|prior to|due to|myself"
    r"|\w{3,}[^e]ed (?:from|to|in|by|for|with|on|at)"
    r"|\w+ly(?=\s*[.,;]| (?:and|in|on|for|with|to)\b)(?<!family)(?<!belly)(?<!anomaly))(?![\w-])"
)
# Verbs whose next word is usually an object, whatever follows it: "gave her insulin", "let her rest".
_TAKES_OBJECT = re.compile(
    r"\b(?:g[ai]ves?|(?:have|has|had|'ve|also|not) given|giving|offer(?:ed|ing)?|lets?|letting|wish|handed|taught"
    r"|teach|prescribed?|caus(?:e|es|ed|ing)"
    r"|tell|told|telling|ask|asked|reassured?|advised?|writ(?:e|ten)|wrote)\s+$"
)
_OBJECT_THEN_COMPLEMENT = re.compile(
    r"\b(?:(?:see|seen|saw|seeing|have|bring|brought|send|sent|call|get|follow|put|place|switch|change|start|refer"
    r"|want|check)\w*\s+her\s+back"
    r"|(?:send|sent|sending|discharg\w+|take|took|taking|bring|brought|drive|drove|get)\s+her\s+home(?! (?:med|dose"
    r"|ox|ins|reg))"
    r"|(?:have|having|had|help\w*|mak\w+|made|watch\w*|hear\w*)\s+her\s+(?:come|return|follow|see|go|get|take|try|do"
    r"|start|stop|continue|use|call|keep"
    r"|feel|sleep|walk|stay|remain|undergo|meet|sign|wear|work on|lose|eat|breathe|relax|stand|sit|cry|cough|hold"
    r"|increase|decrease|begin|make|check|quit|ambulate|watch|obtain|recover|repeat|avoid|resume|schedule|drink"
    r"|finish|monitor|apply|be|put)"
    r"|(?:mak\w+|made|keep\w*|kept|leav\w+|left|f(?:i|ou)nd|get\w*|got|ha(?:ve|d|ving))\s+her\s+(?:\w+ed(?= (?:in|on"
    r"|by|for|to|with|up|at)\b|[.,])|\w+ing(?= (?:in|on)\b)|sick|dizzy|sleepy|drowsy|awake|comfortable"
    r"|unresponsive|unconscious|npo|nauseous|aware|more|less|very|unable|ready|seen|nervous|anxious|better|worse))\b"
)
_POSSESSED = re.compile(
    rf"\s+(?:{people.OTHERS}|family|parents|doctor|primary|pcp|physician|\w+ist|first|last|next|usual|regular|home"
    r"|own|current|previous"
    r"|consent|informed|permission|age|history|symptoms?|medical|\w+'s|left|right)s?\b"
)


def of_patient(text: str, original: str, gender: str) -> Iterator[re.Match[str]]:
    """Pronouns of the patient's gender, less those of a relative of the same gender."""
    previous_subject_was_other = False
    for start, end in people.sentences(text) if _OTHERS[gender].search(text) else [(0, len(text))]:
        others = [other for other in _OTHERS[gender].finditer(text, start, end) if _is_subject(text, start, other)]
        for pronoun in PRONOUNS[gender].finditer(text, start, end):
            if not _is_pronoun(text, original, pronoun) or _is_a_clinicians(text, pronoun.start()):
                continue
            if previous_subject_was_other and _DIED.match(text, pronoun.end()):
                others = sorted([pronoun, *others], key=re.Match.start)
                continue
            other = next((other for other in reversed(others) if other.end() <= pronoun.start()), None)
            if not (other and _belongs_to(text, other, pronoun)):
                yield pronoun
        previous_subject_was_other = bool(others)


def opposite(text: str, pronoun: re.Match[str]) -> str:
    word = pronoun[0]
    if word == "his":
        return "hers" if _STANDS_ALONE.match(text, pronoun.end()) else "her"
    if word == "her":
        return "him" if _is_object(text, pronoun) else "his"
    return _PLAIN[word]


def _is_pronoun(text: str, original: str, pronoun: re.Match[str]) -> bool:
    start, end = pronoun.span()
    # "HE" in mixed-case text is hepatic encephalopathy.
    acronym = original[start:end].isupper() and not any(
        side.isupper() for side in (original[end : end + 12], original[max(0, start - 12) : start])
    )
    return not (
        acronym or _NO_PRONOUN_AFTER.match(text, end) or _NO_PRONOUN_BEFORE.search(text, max(0, start - 14), start)
    )


def _is_a_clinicians(text: str, at: int) -> bool:
    reach = 250 if _TREATS.match(text, at) else 50 if _WORKPLACE.match(text, at) else 0
    return bool(_CLINICIAN.search(text, max(0, at - reach), at))


def _is_subject(text: str, sentence_start: int, other: re.Match[str]) -> bool:
    before = text[max(sentence_start, other.start() - 80) : other.start()]
    if re.compile(r",? who\b").match(text, other.end()):
        return True
    return bool(_IS_SUBJECT.search(before)) and not _LISTED_AFTER_PREPOSITION.search(before)


def _belongs_to(text: str, other: re.Match[str], pronoun: re.Match[str]) -> bool:
    between = other.end(), pronoun.start()
    if (
        _PATIENT.search(text, *between)
        or _CLAUSE_OVER.match(text, *between)
        or _PATIENTS_OWN.match(text, pronoun.end())
    ):
        return False
    if pronoun[0] == "him" or (pronoun[0] == "her" and _is_object(text, pronoun)):
        return False  # a subject cannot be its own object
    if _TELLS.match(text, other.end()):
        return pronoun[0] in ("he", "she") and bool(_CARES.match(text, pronoun.end()))
    return True


def _is_object(text: str, her: re.Match[str]) -> bool:
    start = max(0, her.start() - 16)
    if _NOT_A_NOUN_PHRASE.match(text, her.end()):
        return True
    complement = _OBJECT_THEN_COMPLEMENT.search(text, start, her.end() + 30)
    if complement and complement.start() < her.start() < complement.end():
        return True
    return bool(_TAKES_OBJECT.search(text, start, her.start())) and not _POSSESSED.match(text, her.end())
