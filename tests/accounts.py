"""Requests from a second account on this machine, to a server that a test has started on loopback."""

import os
import shutil
import subprocess
import sys

import pytest

needs_a_second_account = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="only root can start a process as another account"
)

_UPGRADE = (
    "Connection: Upgrade",
    "Upgrade: websocket",
    "Sec-WebSocket-Version: 13",
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==",
)


def status_for_another_account(port, request, *headers, websocket=False):
    """Through bash, since that account may not be allowed to read this Python."""
    lines = [f"{request} HTTP/1.1", f"Host: 127.0.0.1:{port}", *headers, *(_UPGRADE if websocket else ()), "", ""]
    script = f"exec 3<>/dev/tcp/127.0.0.1/{port}; cat >&3; head -n 1 <&3"
    reply = subprocess.run(
        [shutil.which("bash"), "-c", script],
        input="\r\n".join(lines).encode(),
        user="nobody",
        capture_output=True,
        check=True,
        timeout=60,
    )
    return int(reply.stdout.split()[1])
