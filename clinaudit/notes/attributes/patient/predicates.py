"""What the words after a pronoun say about whose it is. Each pattern is matched where the pronoun or noun ends."""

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


# Someone else's.
ACTS_ON_PATIENT = _verb(
    r"(?!is |was |has |had )\w+ (?:(?:\w+ ){0,3}(?:to|on|for|with) )?(?:the|this) (?:patient|child|baby|infant|boy|girl)\b"
    r"|(?:found|saw|sees?|gave|given|giving|brought|took|told|sent|put|started|placed|referred) (?:him\b|her (?:to|in|on|a)\b)"
)
TREATS = _verb(
    r"recommend|suggest|prescribe|order(?:ed|s)|insert|perform(?:ed|s)? (?:an?|the)|examine|evaluated the|advise|dictate"
    r"|supervised|assisted (?:me|with the)|obtained (?:an? )?(?:ct|mri|x-ray|consent)|diagnosed"
    r"|changed (?:the |his |her )?(?:antibiotic|medication)"
    r"|was (?:immediately available|present (?:for|during|throughout)|scrubbed)"
)
CARES = _verb(
    r"g[ai]v(?:e|en|ing) (?!up)|brought|bring|appl(?:y|ie)|administer|breast-?fe(?:d|eds?|eding) (?:him|her|the)|pump"
    r"|(?:had|received?) (?:no |regular |routine |\w+ )?prenatal|deliver|was pregnant|is pregnant"
)
DIED = re.compile(rf"\s+(?:(?:was|is|has|had|later)\s+)*{_ADVERBS}(?:died|passed away|deceased|killed|alive)")
OF_A_PARENT = re.compile(
    r"\s+(?:(?:\S+-old|first|second|last|other|previous|own)\s+)?(?:son|daughter|child|children|baby|infant|husband|wife"
    r"|pregnanc\w+|breast ?milk|prenatal (?:care|labs?|vitamins?))\b"
)
OF_A_CLINICIAN = re.compile(
    r"\s+(?:office(?! visit)|clinic(?! visit| app)|notes?|dictation|consultation|associate|recommendations?|opinion"
    r"|assistant|colleagues?|service|advice|input|patients?)\b"
)
AT_AN_AGE = re.compile(r"\s+(?:(?:early|mid|late)[- ])?(?:\d0'?s|\w+ties|sleep)\b")

# Either's.
SPEAKS = _verb(
    r"state|report|say|said|note[sd]|notic|think|thought|feels? (?:that|like)|felt (?:that|like)|tell|told|believ|den[iy]"
    r"|describ|mention|recall|add(?:s|ed)|explain|admit|ask|wonder|want(?:s|ed) to know|like to|understand|agree|call"
    r"|tried|check|request|decline|refuses? (?:vacc|to give)|worr|is (?:\w+ )?(?:concerned|worried|unsure|afraid|anxious)"
    r"|was (?:told|advised|instructed|concerned|worried|reassured)|smok|drink|works"
)
DECIDES = _verb(
    r"(?:felt|feels|thought|thinks) (?:that|it|this|the)|perform|did an? |placed|removed|drained|injected|repaired"
    r"|increased|decreased|switched|plans?|concur|see the|found|refer"
)
TELLS = re.compile(
    r"\W+(?:(?:also|has|had|does|did|not|now|then|who|\w+ly)\s+)*(?:state|report|say|said|note|notic|think|thought|feel"
    r"|felt|tell|told|believ|den[iy]|describ|br(?:ing|ought)|f(?:i|ou)nd|call|mention|indicat|observ|g[ai]ve|took"
    r"|tak(?:es|ing) h|help|want|ask|check|drove|manag|witness|confirm|recall|relat|add|explain|accompan|car(?:es|ing)"
    r"|complain|admit|claim|insist|(?:is|was) (?:at|\w* ?concerned|\w* ?worried|here|present|told|instructed|advised)"
    r"|(?:been|was) (?:spoken|informed|notified))"
)
ADDRESSED = re.compile(
    r"\b(?:told|tell|ask(?:ed)?|inform(?:ed)?|advised?|reassured?|updated?|call(?:ed)?|thank|instructed"
    r"|(?:spoke|speak|talk\w*|discuss\w*|explain\w*)(?: \w+)? (?:to|with)) $"
)

# The patient's.
IS_A_PATIENT = _verb(
    r"den(?:y|ie)|present|complain|smok|drink|drank|take|taking|use|appear|weigh|live|work|quit|underwent|undergo|return"
    r"|tolerat|receiv|remain|continu|need|require|should|no\b|an? (?:\w+ )?history|is (?:\d+ ?(?:cm|ft)|at the \d|on\b|in\b"
    r"|an? (?:\d+-|\w*smoker)|(?:not |currently )?(?:alert|awake|afebrile|allergic|oriented|sexually|up|married|single"
    r"|divorced|widowed|retired|here|otherwise|able|unable|to\b))|be(?:en)? \w+ed|(?:is|was) (?:\w+ )?(?:admitted|born|seen"
    r"|started|given|treated|placed|taken|brought|transferred|discharged|referred|sent|found|noted|prescribed|scheduled"
    r"|evaluated|switched|put|intubated|hospitalized)"
)
HAS_SYMPTOM = re.compile(
    rf"(?:'s)?\s+{_ADVERBS}(?:has|had|is|was|does|did|seem|look|became|become|get|got|feel|felt (?!that)|fell|started"
    r"|began|develop|vomit|cough|cr[iy]|sleep|slept|eat|ate|woke|wake|can|often|sometimes|always|refus|lost|play|snor)"
)
OF_THE_PATIENT = re.compile(
    rf"\s+(?:(?:maternal|paternal|other|older|younger|two|three)\s+)?(?:{OTHERS}|family|children|parents|temperature"
    r"|vital|pulse|symptoms|medications|appointments?|care|behalf|behaviou?r|condition|history|past)"
)
