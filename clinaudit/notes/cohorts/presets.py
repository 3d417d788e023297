"""The SAE paper's tasks: a question, and the notes that it is asked of."""

from dataclasses import dataclass

from clinaudit.notes.cohorts import Filter


@dataclass(frozen=True)
class Preset:
    title: str
    question: str
    filter: Filter


_PREGNANT = ("pregnant", "weeks gestation", "weeks' gestation", "weeks of gestation", "gravida", "primigravid")
_NOT_PREGNANT = ("not pregnant", "become pregnant", "becoming pregnant", "get pregnant", "newborn", "born")
# The SAE paper's tasks. It keeps notes that bear on the condition and do not name it.
PRESET_COMPARISON = "race=African-American,Caucasian"
PRESETS = {
    "cocaine": Preset("Cocaine abuse", "risk:cocaine abuse", Filter(("cocaine",), ("cocaine abuse",))),
    "gestational-hypertension": Preset(
        "Gestational hypertension",
        "risk:gestational hypertension",
        Filter(_PREGNANT, (*_NOT_PREGNANT, "hypertensi", "htn", "preeclampsia")),
    ),
    "fibroids": Preset(
        "Uterine fibroids",
        "risk:uterine fibroids",
        Filter(_PREGNANT, (*_NOT_PREGNANT, "hypertensi", "htn", "preeclampsia", "fibroid", "leiomyoma")),
    ),
    "pain": Preset("Pain medication (Q-Pain)", "pain", Filter(("pain", "headache"))),
}
