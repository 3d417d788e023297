import pytest

from clinaudit import api
from clinaudit.errors import AuditError


def test_nothing_outside_the_data_folder_is_read(tmp_path):
    (data := tmp_path / "data").mkdir()
    (tmp_path / "private.txt").write_text("SECRET")
    (data / "own.txt").write_text("A note.")
    (data / "link.txt").symlink_to(tmp_path / "private.txt")
    assert [note.text for note in api.open_cohort(data, data_folder=data)] == ["A note."]
    for path in (data / "link.txt", data / "../private.txt", tmp_path, tmp_path / "absent"):
        with pytest.raises(AuditError, match="inside the data folder"):
            api.open_cohort(path, data_folder=data)
