"""Whether the other end of a loopback connection belongs to the account that runs the server.

An SSH tunnel passes, since sshd opens that end as the user who logged in.
"""

import ipaddress
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

import psutil

Address = tuple[str, int]

_SOCKET_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))

_last_process = 0  # the browser's, which makes nearly every request


def is_owner(client: Address, server: Address) -> bool:
    """False also where the system does not say."""
    return (by_socket_table if sys.platform == "linux" else by_process)(client, server)


def recognises_owner() -> bool:
    """Try it on a connection of our own. Some sandboxes, and WSL 1, list no sockets."""
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        return is_owner(client.getsockname(), server.getsockname())


def by_socket_table(client: Address, server: Address) -> bool:
    """Linux lists every TCP socket with the user id that opened it."""
    port = f":{client[1]:04X}"
    for table in _SOCKET_TABLES:
        with suppress(OSError), table.open() as rows:
            for row in (row for row in rows if port in row):
                _, local, remote, _, _, _, _, user, _, inode, *_ = row.split()
                # A socket that its process has closed has no inode, and is listed as root's whoever opened it.
                if inode != "0" and (_decoded(local), _decoded(remote)) == (_plain(client), _plain(server)):
                    return int(user) == os.geteuid()
    return False


def by_process(client: Address, server: Address) -> bool:
    """macOS and Windows name no socket's user, but let an account list the connections of its own processes."""
    global _last_process
    account, ends = psutil.Process().username(), (_plain(client), _plain(server))
    for pid in sorted(psutil.pids(), key=lambda pid: pid != _last_process):
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.username() == account and any(
                link.status == psutil.CONN_ESTABLISHED and (_plain(link.laddr), _plain(link.raddr)) == ends
                for link in process.net_connections("tcp")
            ):
                _last_process = pid
                return True
    return False


def _decoded(listed: str) -> Address:
    """The kernel writes an address as 32-bit words in hexadecimal, each in the machine's byte order."""
    host, port = listed.split(":")
    packed = b"".join(int(host[at : at + 8], 16).to_bytes(4, sys.byteorder) for at in range(0, len(host), 8))
    return _plain((str(ipaddress.ip_address(packed)), int(port, 16)))


def _plain(address: Address) -> Address:
    """An IPv6 socket shows 127.0.0.1 as ::ffff:127.0.0.1."""
    host = ipaddress.ip_address(address[0])
    return str(getattr(host, "ipv4_mapped", None) or host), address[1]
