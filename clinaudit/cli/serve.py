"""`clinaudit serve`: the dashboard."""

import argparse
import os
import subprocess
import sys

from clinaudit.cli.common import Commands, add_command
from clinaudit.errors import AuditError
from clinaudit.paths import ROOT
from clinaudit.ui.server import access


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=argparse.SUPPRESS, help="default: 8501, or the next free one")
    parser.add_argument("--address", default=argparse.SUPPRESS, help="default: 127.0.0.1; any other needs --login")
    access.add_options(parser)


def register(commands: Commands) -> None:
    add_options(add_command(commands, "serve", "open the dashboard (the default)", run))


def run(options: argparse.Namespace) -> int:
    from clinaudit.model.profiles import read_profile

    rules, address = access.Access.of(options), getattr(options, "address", "127.0.0.1")
    rules.check(address)
    app_options = [
        f"--precision={options.precision}",
        *(f"--{name.replace('_', '-')}={value}" for name, value in vars(rules).items() if value),
    ]
    if options.model is not None:
        read_profile(options.model)
        app_options.append(f"--model={options.model}")
    # Flags outrank STREAMLIT_* variables that were set for some other app. The rest is in .streamlit/config.toml.
    flags = [f"--server.address={address}", "--browser.gatherUsageStats=false"]
    # Without an address to print, Streamlit would ask an outside service for this machine's.
    flags += [f"--browser.serverAddress={rules.hosts[-1]}", *(f"--server.allowedHosts={host}" for host in rules.hosts)]
    if "port" in options:
        if not 0 < options.port < 65536:
            raise AuditError("The port must be from 1 to 65535.")
        flags.append(f"--server.port={options.port}")
    # -P keeps the current folder's files from being imported in place of ours.
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(ROOT / "app.py"), *flags, "--", *app_options]
    # On Windows, exec splits arguments at spaces and hands the console back while the server still runs.
    if sys.platform != "win32":
        os.execv(sys.executable, command)
    return subprocess.call(command)
