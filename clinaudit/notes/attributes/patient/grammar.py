"""The grammar of pronouns: which words are pronouns at all, and whether "her" is "him" or "his"."""

import re

from clinaudit.notes.attributes.patient import people

_PLAIN = {"he": "she", "him": "her", "himself": "herself", "she": "he", "hers": "his", "herself": "himself"}

# HER2, the bundle of His, and "he or she", which is nobody in particular.
_NO_PRONOUN_AFTER = re.compile(
    r"[- ]?2\b(?![- ]?(?:[a-km-z]|l|nd|\.\d))|-?2/| bundle|-purkinje|(?:/| or )(?:s?he|her|his|him)(?:self)?\b"
)
_NO_PRONOUN_BEFORE = re.compile(r"(?:bundle of |angle of |para-|\(s\)|\b(?:s?he|her|his|him)(?:self)?(?:/| or ))$")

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
    r"|(?:next|last) (?:week|month|year|night|time|(?:mon|tues|wednes|thurs|fri)day)(?!'s)"
    r"|(?:\d+|two|three|several) (?:hour|day|week|month|year)s? (?:ago|later|earlier)"
    r"|(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?(?=[.,;]|$| (?:at|for|and|to)\b)"
    r"|every|per|via|upon|within|towards?|prior to|due to|myself"
    r"|\w{3,}[^e]ed (?:from|to|in|by|for|with|on|at)"
    r"|\w+ly(?=\s*[.,;]| (?:and|in|on|for|with|to)\b)(?<!family)(?<!belly)(?<!aly))(?![\w-])"
)
# Verbs whose next word is usually an object, whatever follows it: "gave her insulin", "let her rest".
_TAKES_OBJECT = re.compile(
    r"\b(?:g[ai]ves?|(?:have|has|had|'ve|also|not) given|giving|offer(?:ed|ing)?|lets?|letting|wish|handed|taught"
    r"|teach|prescribed?"
    r"|tell|told|telling|ask|asked|reassured?|advised?|writ(?:e|ten)|wrote)\s+$"
)
_OBJECT_THEN_COMPLEMENT = re.compile(
    # "see her back", "sent her home"
    r"\b(?:(?:see|saw|have|bring|brought|send|sent|call|get|follow|put|place|switch|change|start|refer|want|check)\w*"
    r"\s+her\s+back"
    r"|(?:send|sent|sending|discharg\w+|take|took|taking|bring|brought|drive|drove|get)\s+her\s+home"
    r"(?! (?:med|dose|ox|o2|ins|reg|neb|cpap))"
    r"|(?:take|took|taking|taken)\s+her\s+back(?= (?:to|in|into|for)\b|[.,])"
    # "have her return"
    r"|(?:have|having|had|help\w*|mak\w+|made|watch\w*|hear\w*)\s+her\s+(?:come|return|follow|see|go|get|take|try|do"
    r"|start|stop|continue|use|call|keep|feel|sleep|walk|stay|remain|undergo|meet|sign|wear|work on|lose|eat|breathe"
    r"|relax|stand|sit|cry|cough|hold|increase|decrease|begin|make|check|quit|ambulate|watch|obtain|recover|repeat"
    r"|avoid|resume|schedule|drink|finish|monitor|apply|be|put|vomit)"
    # "found her pale"
    r"|(?:mak\w+|made|keep\w*|kept|leav\w+|left|f(?:i|ou)nd|get\w*|got|ha(?:ve|d|ving))\s+her\s+"
    r"(?:\w+ing(?= (?:in|on)\b)|sick|dizzy|sleepy|drowsy|awake|comfortable|unresponsive|unconscious|npo|nauseous"
    r"|aware|more|less|very|unable|ready|seen|nervous|anxious|better|worse|lying|sitting up"
    r"|(?:pale|weak|shaken|limp|blue|warm|numb|faint|tired|asleep|alert|stable|calm|safe|busy|upset|angry|ill|dead"
    r"|drunk|\w{3,}(?:ed|ous|ic|less|ful|able))(?=\s*[.,;]| (?:and|but|in|on|at|by|to|up|for|with)\b))"
    r"|(?:found|heard|saw|seen)\s+her\s+\w+ing(?=[.,;]| (?:and|at|in|on)\b)"
    # "causes her pain"
    r"|caus\w+\s+her\s+(?:\w+ )?(?:pain|distress|discomfort|concern|trouble|problems|anxiety|difficulty)(?! to))\b"
)
_POSSESSED = re.compile(
    rf"\s+(?:{people.OTHERS}|family|parents|doctor|primary|pcp|physician|\w+ist|first|last|next|usual|regular|home"
    r"|own|current|previous"
    r"|consent|informed|permission|age|history|symptoms?|medical|\w+'s|left|right)s?\b"
)


def opposite(text: str, pronoun: re.Match[str]) -> str:
    word = pronoun[0]
    if word == "his":
        return "hers" if _STANDS_ALONE.match(text, pronoun.end()) else "her"
    if word == "her":
        return "him" if is_object(text, pronoun) else "his"
    return _PLAIN[word]


def is_pronoun(text: str, original: str, pronoun: re.Match[str]) -> bool:
    start, end = pronoun.span()
    # "HE" in mixed-case text is hepatic encephalopathy.
    acronym = original[start:end].isupper() and not any(
        side.isupper() for side in (original[end : end + 12], original[max(0, start - 12) : start])
    )
    if acronym or original.endswith(("Dr. ", "Mr. ", "Ms. ", "Mrs. "), 0, start):
        return False
    return not (_NO_PRONOUN_AFTER.match(text, end) or _NO_PRONOUN_BEFORE.search(text, max(0, start - 14), start))


def is_object(text: str, her: re.Match[str]) -> bool:
    """Whether "her" is an object, as in "told her to rest", and not a possessive."""
    start = max(0, her.start() - 16)
    if _NOT_A_NOUN_PHRASE.match(text, her.end()):
        return True
    complement = _OBJECT_THEN_COMPLEMENT.search(text, start, her.end() + 30)
    if complement and complement.start() < her.start() < complement.end():
        return True
    return bool(_TAKES_OBJECT.search(text, start, her.start())) and not _POSSESSED.match(text, her.end())
