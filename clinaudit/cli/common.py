"""What the commands share: options, input and output."""

import argparse
import dataclasses
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from clinaudit.errors import AuditError

if TYPE_CHECKING:
    from clinaudit.subject.loaded import Subject

type Commands = "argparse._SubParsersAction[Any]"

SHARED_DEFAULTS = {"model": None, "precision": "fast", "json": False}

_TERMINAL_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


class _StoreOnce(argparse.Action):
    """argparse would keep an option's last value and silently drop the others."""

    given: ClassVar[dict[str, Any]] = {}  # in the whole command line, which each subcommand parses apart

    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, value: Any, option: str | None = None) -> None:
        if option and self.given.setdefault(self.dest, value) != value:
            parser.error(f"{option} is given twice, and takes one value")
        setattr(namespace, self.dest, value)


class Parser(argparse.ArgumentParser):
    # Options that take slow imports are added only for the command that is run.
    late_options: Callable[[argparse.ArgumentParser], None] | None = None

    def __init__(self, **settings: Any):
        super().__init__(**settings)
        for name in (None, "store"):
            self.register("action", name, _StoreOnce)

    def parse_args(self, args: Any = None, namespace: Any = None) -> Any:
        _StoreOnce.given.clear()
        return super().parse_args(args, namespace)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self.late_options:
            self.late_options(self)
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        raise AuditError(f"{message}. See `{self.prog} --help`.")


def add_shared_options(parser: argparse.ArgumentParser) -> None:
    # With no defaults of their own, these work before the command's name as well as after it.
    shared = parser.add_argument_group("shared options")
    unset = argparse.SUPPRESS
    shared.add_argument(
        "--model", metavar="PROFILE", default=unset, help="a profile's name or file, a hub id or a folder"
    )
    shared.add_argument("--precision", choices=["fast", "exact"], default=unset, help="exact is float32")
    shared.add_argument("--json", action="store_true", default=unset, help="print one JSON object a line")


def add_command(
    commands: Commands,
    name: str,
    summary: str,
    run: Callable[[argparse.Namespace], int | None],
    late_options: Callable[[argparse.ArgumentParser], None] | None = None,
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary)
    add_shared_options(parser)
    parser.late_options = late_options
    parser.set_defaults(run=run)
    return parser


def load_subject(options: argparse.Namespace) -> Subject:
    from clinaudit.model.profiles import read_profile

    if options.model is None:
        options.model = _model_of_saved_run(options)
    profile = None if options.model is None else read_profile(options.model)  # a typo fails before torch loads
    address, workers = getattr(options, "ray", None), getattr(options, "workers", None)
    if address is not None:
        from clinaudit.runs.cluster import load_on_ray

        print("Waiting for a Ray worker to load the model.", file=sys.stderr)
        subject = load_on_ray(address, options.model, options.precision, workers)
    elif workers is not None:
        raise AuditError("--workers goes with --ray.")
    else:
        from clinaudit.subject.loaded import load

        subject = load(profile, options.precision)
    print(subject.setup, *subject.setup.remarks, sep="\n", file=sys.stderr)
    return subject


def _model_of_saved_run(options: argparse.Namespace) -> str | None:
    """A run is resumed, and an index read, on the model that it began with, whatever the default has become."""
    from clinaudit.runs.store import MANIFEST, Store
    from clinaudit.subject.identity import model_of_run

    given = [getattr(options, "out", None), *getattr(options, "cohort", [])[:1]]
    folders = (Path(name).expanduser() for name in given if name)
    saved = next((Store(folder).manifest() for folder in folders if (folder / MANIFEST).is_file()), {})
    return model_of_run(saved) if saved else None


def read_note(name: str, keep_line_ends: bool = False) -> str:
    from clinaudit.notes.cohorts import one_note
    from clinaudit.notes.text import MOST_NOTE_BYTES

    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            data = file.read(MOST_NOTE_BYTES + 1)
    except (OSError, ValueError) as error:
        # The argument may be a note typed in place of its file, and notes stay out of logs.
        which = "A NOTE argument" if " " in name and not Path(name).suffix[1:].isalpha() else name
        cause = getattr(error, "strerror", "it is no file name")
        raise AuditError(f"{which} cannot be read ({cause}). Give a text file, or - for standard input.") from None
    note = one_note(data, name, keep_line_ends)
    if not note.strip():
        raise AuditError(f"{name} is empty.")
    return note


def emit(options: argparse.Namespace, record: Any, text: str, **extra: Any) -> None:
    if options.json:
        print(json.dumps({**extra, **dataclasses.asdict(record)}, allow_nan=False), flush=True)
    else:
        print(_TERMINAL_CONTROLS.sub("\ufffd", text), flush=True)
