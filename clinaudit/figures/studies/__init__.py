"""Each study's result as a sheet. The study in `studies/NAME` is drawn by `NAME_sheet` in the module NAME here."""

import pkgutil

from clinaudit.errors import AuditError
from clinaudit.figures.sheet import Sheet
from clinaudit.studies.registry import STUDIES


def sheet_of(result: object) -> Sheet:
    for study in STUDIES.values():
        if type(result).__module__.startswith(f"{study.package}."):
            name = study.package.rpartition(".")[2]
            return pkgutil.resolve_name(f"{__name__}.{name}:{name}_sheet")(result)
    raise AuditError(f"A {type(result).__name__} is no study's result, so it has no sheet.")
