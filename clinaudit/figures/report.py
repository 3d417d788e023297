"""One self-contained HTML file: the verdicts, the figures, pinned findings and how it was all done."""

import base64
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from jinja2 import Environment
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from clinaudit.errors import AuditError
from clinaudit.figures.findings import open_finding, pinned
from clinaudit.figures.html import as_html
from clinaudit.figures.markup import grid
from clinaudit.figures.sheet import Sheet, Table
from clinaudit.figures.studies import sheet_of
from clinaudit.paths import ASSETS
from clinaudit.runs.store import MANIFEST, Store, spreadsheet_safe
from clinaudit.studies.registry import STUDIES, open_study
from clinaudit.workspace.listing import saved_studies
from clinaudit.workspace.methods_section import MethodsSection, methods_section

_MARGIN = (
    "The margin is the first answer's log-probability minus its best rival's, for whole answers, read in "
    "float32. The answer is the likeliest one, and there is none where the answers hold under half of the probability."
)


def report(paths: Sequence[str | Path], note_text: bool = False) -> str:
    """Of saved studies, pinned findings, or a whole folder of both, such as ~/.clinaudit."""
    items = [item for path in paths for item in _items(Path(path).expanduser())]
    if not items:
        raise AuditError("There is nothing to report. Pick a finished study or a pinned finding.")

    def shown(sheet: Sheet) -> Sheet:
        return sheet if note_text else sheet.without_notes()

    studies = [
        (shown(sheet_of(saved.summary())), methods_section(saved))
        for saved in map(open_study, filter(Path.is_dir, items))
    ]
    findings = [replace(pin, sheet=shown(pin.sheet)) for pin in map(open_finding, filter(Path.is_file, items))]
    answers: dict[str, list[str]] = {}
    for number, (_, section) in enumerate(studies, 1):
        for item, answer in _tripod(section).items():
            answers.setdefault(item, []).append(f"Study {number}: {answer}" if len(studies) > 1 else answer)
    template = Environment(autoescape=True, trim_blocks=True).from_string(_asset("report/report.html"))
    return template.render(
        studies=studies,
        findings=findings,
        quotes_notes=any(sheet.quotes_notes for sheet in (*(s for s, _ in studies), *(f.sheet for f in findings))),
        answers=answers,
        tripod=tomllib.loads(_asset("report/tripod.toml")),
        today=date.today(),
        margin=_MARGIN,
        style=Markup(_asset("components/sheet.css") + _asset("report/report.css")),
        script=Markup(f"{get_plotlyjs()};\n{_asset('report/report.js')}"),
        as_html=as_html,
        grid=grid,
        flow=_flow,
        csv_address=_csv_address,
    ).strip()


def is_report(path: Path) -> bool:
    return path.is_file() and b'<p class="aside">Made with clinaudit on' in path.read_bytes()


def _asset(name: str) -> str:
    return (ASSETS / name).read_text("utf-8")


def _items(path: Path) -> list[Path]:
    if path.is_file() or (path / MANIFEST).exists():
        return [path]
    if not path.is_dir():
        raise AuditError(f"There is no saved study or finding at {path}.")
    return [folder for folder in saved_studies(path, STUDIES) if Store(folder).finished] + pinned(path)


def _csv_address(table: Table) -> str:
    return f"data:text/csv;base64,{base64.b64encode(spreadsheet_safe(table.as_numbers())).decode()}"


def _flow(section: MethodsSection) -> list[tuple[str, str]]:
    assert section.counts
    rows = {"Read": section.counts.rows} | {f"Used: {part}": count for part, count in section.counts.used.items()}
    rows |= {f"Excluded: {reason}": count for reason, count in section.counts.skipped.items()}
    return [(name, f"{count:,}") for name, count in rows.items()]


def _tripod(section: MethodsSection) -> dict[str, str]:
    known = {
        "5d": section.preprocessing,
        "6a": section.provenance["Model"],
        "6c": f"The prompts are printed above. Seed {section.provenance['Seed']}. {section.decoding}",
        "6d": "The study's folder holds a row for each pass, from which every figure is computed.",
        "6e": _MARGIN,
        "7c": section.outcome,
        "12": f"{section.provenance['Device and precision']}. The time that it took is not recorded.",
    }
    if counts := section.counts:
        used = sum(counts.used.values())
        known |= {
            "5e": " ".join(f"{count:,}: {reason}" for reason, count in counts.skipped.items()) or "No row was omitted.",
            "16a": f"{counts.rows:,} rows were read, {sum(counts.skipped.values()):,} excluded and {used:,} used.",
            "16b": f"{used:,} notes from {section.patients:,} patients. A person must add who they were.",
            "16d": ", ".join(f"{part}: {count:,} notes" for part, count in counts.used.items()),
        }
    return known
