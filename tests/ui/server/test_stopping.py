import os
import subprocess
import sys

import pytest
import requests

from clinaudit.paths import ROOT
from tests.ports import NETWORK_TRAP, free_port, listens

# As a session holds the folder of an index that is not saved.
HOLD_A_FOLDER = """
if "streamlit" in sys.orig_argv:
    from clinaudit.ui.server import scratch
    held = scratch.new_folder()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
def test_a_server_that_is_terminated_deletes_its_temporary_folders(tmp_path, profile_path):
    (tmp_path / "sitecustomize.py").write_text(NETWORK_TRAP + HOLD_A_FOLDER)
    variables = {"PYTHONPATH": f"{tmp_path}:{ROOT}", "TMPDIR": str(tmp_path), "STREAMLIT_SERVER_HEADLESS": "true"}
    port = free_port()
    command = [sys.executable, "-m", "clinaudit", f"--port={port}", f"--model={profile_path}"]
    with subprocess.Popen(command, env=os.environ | variables) as server:
        try:
            assert listens(server, port) and list(tmp_path.glob("clinaudit-*"))
            # The port is open before the server has started, or can catch a signal.
            assert requests.get(f"http://127.0.0.1:{port}/_stcore/health", timeout=60).ok
            server.terminate()
            server.wait(60)
        finally:
            server.kill()
    assert not list(tmp_path.glob("clinaudit-*"))
