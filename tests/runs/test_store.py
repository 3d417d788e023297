import csv
import io

import pandas as pd

from clinaudit.runs.store import spreadsheet_safe


def test_exported_cells_cannot_run_as_formulas():
    cells = ["=1+1", "+x", "-x", "@x", " =x", "\tx", "a;=1", "fine"]
    exported = spreadsheet_safe(pd.DataFrame({"=name": cells, "gap": -0.5})).decode("utf-8-sig")
    header, *rows = csv.reader(io.StringIO(exported))
    assert header[0] == "'=name" and [row[0] for row in rows] == [*(f"'{cell}" for cell in cells[:6]), *cells[6:]]
    assert exported.splitlines()[-2] == '"a;=1",-0.5'
