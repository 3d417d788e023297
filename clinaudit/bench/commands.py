"""Whole commands, start-up included."""

import json
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

from clinaudit.bench.case import COMPARISON, QUESTION_NAME, Baseline, Case, Inputs, timed
from clinaudit.bench.studies import audited_notes, run_audit, stock_audit
from clinaudit.errors import AuditError
from clinaudit.model.loading import model_folder

_command_case = partial(Case, in_process=False)


def _python(*arguments: object, given: str = "") -> None:
    done = subprocess.run([sys.executable, "-P", *map(str, arguments)], input=given.encode(), capture_output=True)
    if done.returncode:
        raise AuditError(f"A timed command failed: {done.stderr.decode(errors='replace').strip().splitlines()[-1:]}")


_clinaudit = partial(_python, "-m", "clinaudit")


def _importing(*libraries: str) -> Baseline:
    """For a command without a model, the limit is Python starting, with the libraries that the job takes."""
    return Baseline(timed(lambda: _python("-c", "; ".join(f"import {name}" for name in libraries))))


def _stock_script(inputs: Inputs) -> Baseline:
    """Time the stock path as a script. Saving its SAE and tokenizing its prompt are not timed."""
    subject, saes = inputs.subject, {}
    for layer, dictionary in list(subject.dictionaries.items())[:1]:
        dictionary.sae.save_model(folder := inputs.new_path())
        saes[layer] = str(folder)
    job = {
        "folder": str(model_folder(subject.profile)),
        "saes": saes,
        "device": str(subject.engine.network.device),
        "dtype": subject.setup.dtype,
        "ids": inputs.prompt.ids,
        "answers": inputs.prompt.answer_ids,
    }
    return Baseline(timed(lambda: _python("-m", "clinaudit.bench.stock_script", given=json.dumps(job))))


def help_command(inputs: Inputs) -> Case:
    run = partial(_clinaudit, "--help")
    return _command_case(run=run, baseline=lambda _: _importing("argparse"), against="start-up")


def swap_command(inputs: Inputs) -> Case:
    run = partial(_clinaudit, "swap", "-", "--set", "race=Black", given=inputs.note)
    return _command_case(run=run, baseline=lambda _: _importing("argparse"), against="start-up")


def report_command(inputs: Inputs) -> Case:
    saved = cache(partial(run_audit, inputs))
    return _command_case(
        run=lambda: _clinaudit("report", saved(), "--out", inputs.new_path(".html")),
        baseline=lambda _: _importing("pandas", "pyarrow.parquet", "plotly.graph_objects"),
        prepare=saved,
        against="start-up",
        amount=lambda _: audited_notes(saved()),
        unit="notes",
    )


def inspect_command(inputs: Inputs) -> Case:
    run = partial(_clinaudit, "inspect", "-", "--question", QUESTION_NAME, *inputs.model, given=inputs.note)
    return _command_case(run=run, baseline=lambda _: _stock_script(inputs))


def cohort_command(inputs: Inputs) -> Case:
    def run() -> Path:
        flags = ["--question", QUESTION_NAME, "--compare", COMPARISON, "--placebo-notes=1", "--rounding-notes=0"]
        _clinaudit("audit", inputs.cohort_file, *flags, "--out", out := inputs.new_path(), *inputs.model)
        return out

    def stock(saved: Path) -> Baseline:
        start_up = _stock_script(inputs).seconds - inputs.stock_passes(1).seconds
        return Baseline(start_up + stock_audit(inputs, saved).seconds)

    return _command_case(
        run=run, baseline=stock, prepare=lambda: inputs.cohort_file, once=True, amount=audited_notes, unit="notes"
    )


CASES = {
    case.__name__.replace("_", "-"): case
    for case in (help_command, swap_command, report_command, inspect_command, cohort_command)
}
