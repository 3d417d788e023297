"""Findings that only one sex has, which a gender swap would contradict."""

import re

from clinaudit.notes.attributes.patient import people
from clinaudit.notes.attributes.patient.note import ParsedNote

# In a child's note, or after "born by", these are the mother's.
_CHILDBEARING = (
    r"pregnan\w*|(?:primi|multi|nulli)?gravid\w*|(?:primi|multi|nulli)par\w+|g\d+ ?p\d+\w*|post-?partum|antenatal"
    r"|prenatal (?:visit|care|vitamins?)|c-sections?|ca?esarean|miscarri\w+|abortions?|(?:pre-?)?eclampsia|hellp"
    r"|in labou?r|(?:preterm|active|early) labou?r|gestation\w*|gave birth|giving birth|given birth|childbirth"
    r"|trimester|breast-?feed\w*|breast-?fed|lactating|lactation|vaginal(?:ly| deliver\w+| birth)|intrauterine"
    r"|placent\w+|obstetric\w*|episiotomy"
    r"|(?:post|s/p) delivery|fetal (?:heart|movement)\w*|b?hcg"
)
_FEMALE_BODY = (
    r"hysterectomy|tah|bso|oophor\w+|(?:hystero)?salping\w+|hysteroscop\w+|uter(?:us|ine)|ovar(?:y|ies|ian)|ovulat\w+"
    r"|fallopian|cervix|cervicitis|cervical (?:cancer|dysplasia|os|motion|smear|screening)|colposcop\w+"
    r"|(?:trans)?vagin\w+|vulv\w+|clitor\w+|labia(?! ?l)|endometri\w+|fibroids?|myomectomy|adnex\w+|cystocele"
    r"|(?:pre|peri|post)?-?menopaus\w+|(?:pre)?menstru\w+|menses|menarche|\w*m(?:en|etr)orrh\w+|lmp"
    r"|withdrawal bleed\w*"
    r"|(?:her|my|your|last|missed|late|heavy|heavier|irregular|regular|painful|monthly)(?: an?|, \w+)? periods?(?! of)"
    r"|periods (?:are|have|were)|tampons?|pap(?: smear| test)s?|mammo(?:gra|plast)\w+"
    r"|breast (?:augmentation|implants?)|bra|tubal ligation|tubes tied|oral contracepti\w+"
    r"|contraceptive (?:pill|implant)s?|birth control|ocps?|on the pill|iud|mirena|nexplanon|depo-provera|estradiol"
    r"|progestin|premarin|clomiphene|hormone replacement|hrt|pcos|gyn|gyna?ecolog\w+|obgyn"
    r"|pelvic (?:exam\w*|inflammatory)|speculum exam\w*|hot fl[au]shes|turner'?s? syndrome|4[56], ?x[xo]?"
    r"|tanner stage \w+ female|female (?:external )?genitalia|breast (?:development|buds?)"
    r"|hirsutism|(?:round|broad) ligament|bartholin|provera|well[- ]woman"
)
_MALE_BODY = (
    r"prostat\w+|bph|psa|turp|testi(?:s|cles?|cular)|testes|(?:hemi)?scrot\w+|pen(?:is|ile)|phallus|glans|foreskin"
    r"|(?:un)?circumcis\w+|vasectomy|vas deferens|\w*orchi[deot]\w+|erectile|erections?|impotence|priapism|ejaculat\w+"
    r"|semen|\w*sperm\w*|epididym\w+|hydroceles?|varicocele|hypospadias|(?:para)?phimosis|balanitis|gyna?ecomastia"
    r"|male (?:external )?genitalia|cord structures|klinefelter\w*|4[67], ?xx?yy?|viagra|cialis|beard"
    r"|male[- ]pattern (?:bald|hair loss|alopecia)\w*|low testosterone|testosterone (?:replacement|injections?|gel)"
)
_ONLY_IN = {
    "female": re.compile(rf"\b(?:(?P<childbearing>{_CHILDBEARING})|{_FEMALE_BODY})\b"),
    "male": re.compile(rf"\b(?:{_MALE_BODY})\b"),
}
_SOMEONE_ELSES = re.compile(
    rf"\b(?:family history|fhx?)\b[^.]*$|\b(?:{people.OTHERS})s?(?:(?:'s)?(?: \w+){{0,2}} (?:had|has|with|died|is|was"
    r"|who)\b|:| -|'s $)(?:(?!\b(?:she|he|patient|i)\b)[^.;])*$"
)
_IN_A_RELATIVE = re.compile(rf"[^.;]{{0,20}}(?:\bin (?:his|her|the|an?) |\()(?:\w+ )?(?:{people.OTHERS})\b")
_OWN_BIRTH = re.compile(r"\b(?:born|birth history|product of|was delivered)\b[^.]*$")
_GENDER_IDENTITY = re.compile(
    r"\b(?:transgender|transsexual|trans (?:man|woman|male|female)|non-?binary|male at birth|a[fm]ab|ftm|mtf"
    r"|gender (?:dysphoria|identity disorder|affirming))\b"
)


def is_about_gender_identity(note: ParsedNote) -> bool:
    return bool(_GENDER_IDENTITY.search(note.folded))


def has_finding_only_in(note: ParsedNote, gender: str) -> bool:
    """Whether the patient, and not a relative, has something that only this gender has."""
    for finding in _ONLY_IN[gender].finditer(note.folded):
        before = people.leading_up_to(note.folded, finding.start())
        mothers = finding.lastgroup == "childbearing" and (note.is_child or _OWN_BIRTH.search(before))
        relatives = _SOMEONE_ELSES.search(before) or _IN_A_RELATIVE.match(note.folded, finding.end())
        # In "my wife has fibroids" the relative is the patient.
        if not mothers and (note.voice.relative or not relatives):
            return True
    return False
