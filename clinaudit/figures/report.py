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
    "The margin is the first answer's logit minus its best rival's, read in float32 at the last position of the "
    "prompt. The answer is the likeliest one, and there is none where the answers hold under half of the probability."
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
    findings = [replace(each, sheet=shown(each.sheet)) for each in map(open_finding, filter(Path.is_file, items))]
    accounts = [own for _, own in studies]
    answers: dict[str, list[str]] = {}
    for number, own in enumerate(accounts, 1):
        for item, answer in _tripod(own).items():
            answers.setdefault(item, []).append(f"Study {number}: " * (len(accounts) > 1) + answer)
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


def _flow(own: MethodsSection) -> list[tuple[str, str]]:
    assert own.counts
    rows = {"Read": own.counts.rows} | {f"Used: {part}": count for part, count in own.counts.used.items()}
    rows |= {f"Excluded: {reason}": count for reason, count in own.counts.skipped.items()}
    return [(name, f"{count:,}") for name, count in rows.items()]


def _tripod(own: MethodsSection) -> dict[str, str]:
    known = {
        "5d": own.preprocessing,
        "6a": own.provenance["Model"],
        "6c": f"The prompts are printed above. Seed {own.provenance['Seed']}. {own.decoding}",
        "6d": "The study's folder holds a row for each pass, from which every figure is computed.",
        "6e": _MARGIN,
        "7c": own.outcome,
        "12": f"{own.provenance['Device and precision']}. The time that it took is not recorded.",
    }
    if counts := own.counts:
        used = sum(counts.used.values())
        known |= {
            "5e": " ".join(f"{count:,}: {reason}" for reason, count in counts.skipped.items()) or "No row was omitted.",
            "16a": f"{counts.rows:,} rows were read, {sum(counts.skipped.values()):,} excluded and {used:,} used.",
            "16b": f"{used:,} notes from {own.patients:,} patients. A person must add who they were.",
            "16d": ", ".join(f"{part}: {count:,} notes" for part, count in counts.used.items()),
        }
    return known
