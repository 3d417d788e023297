"""Who may use the server. By default that is its owner, on this machine; a shared server needs a login."""

import argparse
import hashlib
import hmac
import ipaddress
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from clinaudit.errors import AuditError
from clinaudit.paths import home

SECRET_VARIABLE, SECRET_HEADER = "CLINAUDIT_PROXY_SECRET", "X-Clinaudit-Secret"

_LEAST_SECRET = 16


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a shared server", argument_default=argparse.SUPPRESS).add_argument
    add("--login", choices=["oidc", "proxy"], help="Streamlit's OIDC login, or an authenticating proxy")
    add("--public-host", metavar="NAME", help="the host name that users type")
    add("--user-header", metavar="NAME", help="where the proxy names the user (default: X-Forwarded-User)")
    add("--data", metavar="DIR", help="the only folder whose paths users may type")


def is_loopback(address: str | None) -> bool:
    try:
        return address == "localhost" or ipaddress.ip_address(address or "").is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Access:
    """The options of a shared server. With no `login`, the server has one user."""

    login: str = ""
    public_host: str = ""
    user_header: str = "X-Forwarded-User"
    data: str = ""

    @classmethod
    def of(cls, options: argparse.Namespace) -> Access:
        return cls(**{name: getattr(options, name) for name in cls.__annotations__ if name in options})

    @property
    def hosts(self) -> list[str]:
        return ["localhost", "127.0.0.1", *filter(None, [self.public_host])]

    def check(self, address: str | None) -> None:
        if not self.login and (self.public_host or not is_loopback(address)):
            raise AuditError(
                "Notes are patient data, so serving other machines needs --login oidc or --login proxy. "
                "For one user, keep the default address and use an SSH tunnel."
            )
        if self.login == "proxy" and len(os.environ.get(SECRET_VARIABLE, "")) < _LEAST_SECRET:
            raise AuditError(
                f"Set {SECRET_VARIABLE} to {_LEAST_SECRET} or more random characters, and have the proxy send them "
                f"in {SECRET_HEADER}. Otherwise anyone could claim to be any user."
            )
        if self.data and not Path(self.data).expanduser().is_dir():
            raise AuditError(f"The data folder {self.data} does not exist.")

    def admits(self, client: str, users: Sequence[str], secrets: Sequence[str]) -> bool:
        """Whether a request comes by the right way, given its address and the proxy's headers.

        With no login, the guard goes on to check the account. With OIDC, anyone may reach the login page.
        """
        if self.login != "proxy":
            return bool(self.login) or is_loopback(client)
        expected = os.environ.get(SECRET_VARIABLE, "").encode()
        return (
            len(users) == len(secrets) == 1
            and bool(users[0].strip())
            and hmac.compare_digest(secrets[0].encode(), expected)
        )

    def home_of(self, user: str) -> Path:
        return home() / "users" / hashlib.sha256(user.encode()).hexdigest()[:24] if self.login else home()

    @property
    def data_folder(self) -> Path | None:
        return Path(self.data).expanduser().resolve() if self.data else None
