import json
import subprocess
import sys

from tests.tiny import NOTE


def test_a_command_prints_its_setup_and_its_result_and_no_library_adds_to_them(profile_path):
    command = [
        sys.executable,
        "-m",
        "clinaudit",
        "inspect",
        "-",
        "--question=pain",
        f"--model={profile_path}",
        "--json",
    ]
    done = subprocess.run(command, input=NOTE, capture_output=True, text=True, check=True)
    (setup,) = done.stderr.splitlines()
    assert json.loads(done.stdout)["setup"]["model"] in setup
