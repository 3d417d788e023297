"""What the words around a pronoun say about whose it is. A pattern is matched where the pronoun or noun ends."""

import re

from clinaudit.notes.attributes.patient.people import OTHERS

_ADVERBS = r"(?:(?:also|then|now|just|still|never|not|\w+ly)\s+)*"
_AUXILIARIES = (
    r"(?:'s|'d|'ll)?\s+(?:(?:has|had|have|does|did|will|would|could|can|is(?= \w+ing)|was(?= \w+ing)|been(?= \w+ing)"
    r"|also|then|now|just|still|never|not|\w+n't|\w+ly)\s+)*"
)


def _verb(stems: str) -> re.Pattern[str]:
    """An active verb, after any auxiliaries and adverbs."""
    return re.compile(rf"{_AUXILIARIES}(?:{stems})")


# What someone else does or has.
ACTS_ON_PATIENT = _verb(
    r"(?!is |was |has |had )\w+ (?:(?:\w+ ){0,3}(?:to|on|for|with) )?"
    r"(?:the|this) (?:patient|child|baby|infant|boy|girl)\b"
    r"|(?:found|saw|sees?|gave|given|giving|brought|took|told|sent|put|started|placed|referred) "
    r"(?:him\b|her (?:to|in|on|a)\b)"
)
TREATS = _verb(
    r"recommend|suggest|prescribe|order(?:ed|s)|insert|perform(?:ed|s)? (?:an?|the)|examine|evaluated the|advise"
    r"|dictate|supervised|assisted (?:me|with the)|obtained (?:an? )?(?:ct|mri|x-ray|consent)|diagnosed"
    r"|changed (?:the |his |her )?(?:antibiotic|medication)"
    r"|was (?:immediately available|present (?:for|during|throughout)|scrubbed)"
)
CARES = _verb(
    r"g[ai]v(?:e|en|ing) (?!up)|brought|bring|appl(?:y|ie)|administer|breast-?fe(?:d|eds?|eding) (?:him|her|the)|pump"
    r"|(?:had|received?) (?:\w+ )?prenatal|deliver|(?:is|was) pregnant"
)
DIED = re.compile(
    rf"\s+(?:(?:was|is|has|had|later)\s+)*{_ADVERBS}(?:died|passed away|deceased|killed|alive|committed suicide)"
)
OF_A_PARENT = re.compile(
    r"\s+(?:(?:\S+-old|first|second|last|other|previous|own)\s+)?(?:son|daughter|child|children|baby|infant|husband"
    r"|wife|pregnanc\w+|breast ?milk|prenatal (?:care|labs?|vitamins?))\b"
)
OF_A_CLINICIAN = re.compile(
    r"\s+(?:office(?! visit)|clinic(?! visit| app)|notes?|dictation|consultation|associates?|recommendations?|opinion"
    r"|assistants?|colleagues?|service|advice|input|patients?|team|staff|group|practice|reports?|letter|orders?"
    r"|portion|part|expertise|suggestions?|impression|request|absence)\b"
)
AT_AN_AGE = re.compile(r"\s+(?:(?:early|mid|late)[- ])?(?:\d0'?s|\w+ties|sleep)\b")

# What either may do.
SPEAKS = _verb(
    r"state|report|say|said|note[sd]|notic|think|thought|feels? (?:that|like)|felt (?:that|like)|tell|told|believ"
    r"|den[iy]|describ|mention|recall|add(?:s|ed)|explain|admit|ask|wonder|want(?:s|ed) to know|like to|understand"
    r"|agree|call|tried|check|request|decline|refuses? (?:vacc|to give)|worr|wish|consent"
    r"|is (?:\w+ )?(?:concerned|worried|unsure|sure|afraid|anxious)"
    r"|was (?:told|advised|instructed|concerned|worried|reassured)"
)
ONLY_AN_ADULT = _verb(r"smok|drink(?:s|ing)? (?:alc|wine|beer)|works|drove|drives|is (?:employed|unemployed|married)")
DECIDES = _verb(
    r"(?:felt|feels|thought|thinks) (?:that|it|this|the)|perform|operated|did (?:an?|the|his|her) "
    r"|placed|removed|drained|injected|repaired"
    r"|increased|decreased|switched|plans?|concur|agreed? with|see the|found|refer|accept|review|read|saw the|assist"
    r"|wants? (?:him|her|us|me|the)|(?:is|was) (?:aware|on call|away|out of town|kind enough)"
)
TELLS = re.compile(
    r"\W+(?:(?:also|has|had|does|did|not|now|then|who|\w+ly)\s+)*(?:state|report|say|said|note|notic|think|thought|feel"
    r"|felt|tell|told|believ|den[iy]|describ|br(?:ing|ought)|f(?:i|ou)nd|call|mention|indicat|observ|g[ai]ve|took"
    r"|tak(?:es|ing) h|help|want|ask|check|drove|manag|witness|confirm|recall|relat|add|explain|accompan|car(?:es|ing)"
    r"|complain|admit|claim|insist|(?:is|was) (?:at|\w* ?concerned|\w* ?worried|here|present|told|instructed|advised)"
    r"|(?:been|was) (?:spoken|informed|notified))"
)
# Unlike the others, this ends where the pronoun starts.
ADDRESSED = re.compile(
    r"\b(?:told|tell|ask(?:ed)?|inform(?:ed)?|advised?|reassured?|updated?|call(?:ed)?|thank|instructed|assisted"
    r"|counsell?ed|(?:spoke|speak|talk\w*|discuss\w*|explain\w*|agree\w*)(?: \w+){0,2} (?:to|with)) $"
)

# What a note says of its patient, and hardly ever of a relative.
_IN_THIS_VISIT = (
    r"den(?:y|ie)|present|complain|smok|drink|take|taking|uses?\b|appear|weigh|return|tolerat|should|follow"
    r"|is (?:\d+ ?(?:cm|ft)|at the \d|an? (?:\w*smoker)|(?:not |currently )?(?:alert|awake|afebrile|allergic|oriented"
    r"|sexually|up|here|to\b))|be (?:discharged|admitted|seen|started)|no known (?:drug )?allerg"
    r"|(?:one|two|three|four|five|\d|an?) (?:\w+ )?(?:brother|sister|sibling)"
)
IN_THIS_VISIT = _verb(_IN_THIS_VISIT)
# What a note says of its patient, and hardly ever of a clinician or of someone who reports on them.
IS_A_PATIENT = _verb(
    rf"{_IN_THIS_VISIT}|drank|live|work|quit|underwent|undergo|receiv|remain|continu|need|require|no\b"
    r"|an? (?:\w+ )?history|be(?:en)? \w+ed"
    r"|is (?:on\b|in\b|an? \d+-|(?:not |currently )?(?:married|single|divorced|widowed|retired|otherwise|able|unable))"
    r"|(?:is|was) (?:\w+ )?(?:admitted|born|seen|started|given|treated|placed|taken|brought|transferred|discharged"
    r"|referred|sent|found|noted|prescribed|scheduled|evaluated|switched|put|intubated|hospitalized)"
)
HAS_SYMPTOM = re.compile(
    rf"(?:'s)?\s+{_ADVERBS}(?:has|had|is|was|does|did|may|might|seem|look|became|become|get|got|feel|felt (?!that)|fell"
    r"|started|began|develop|vomit|cough|cr[iy]|sleep|slept|eat|ate|woke|wake|can|often|sometimes|always|refus|lost"
    r"|play|snor)"
)
OF_THE_PATIENT = re.compile(
    rf"\s+(?:(?:maternal|paternal|other|older|younger|two|three)\s+)?(?:{OTHERS}|family|children|parents|temperature"
    r"|vital|pulse|symptoms|medications|appointments?|care|behalf|behaviou?r|condition|history|past)"
)
