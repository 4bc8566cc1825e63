"""Reading HOST:PORT, and opening a port."""

import ipaddress
import socket
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from ppdm.errors import InputError


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_wildcard(self) -> bool:
        return self.host in ("0.0.0.0", "::")

    def is_among(self, hosts: Iterable[str]) -> bool:
        """Whether the host is among these names, addresses and networks, with no look-up."""
        for allowed in hosts:
            try:
                if ipaddress.ip_address(self.host) in ipaddress.ip_network(allowed, strict=False):
                    return True
            except ValueError:
                if allowed and self.host.lower() == allowed.lower():
                    return True
        return False


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def parse_address(text: str, default_port: int | None = None) -> Address:
    """HOST:PORT, with an IPv6 host in brackets."""
    text = str(text)
    try:
        parts = urlsplit(f"//{text.strip()}")
        host, port = parts.hostname, default_port if parts.port is None else parts.port
        whole = parts.netloc == text.strip() and not {"@", " "} & set(parts.netloc)
        if host and port is not None and whole:
            return Address(host.encode("idna").decode(), port)
    except ValueError:
        pass
    raise InputError(
        f"{text!r} is not an address.",
        hint="Write HOST:PORT, as in 0.0.0.0:7700, data.example.org:7700 or [::1]:7700.",
    )


def open_port(address: Address) -> socket.socket:
    """A listening socket. Port 0 takes any free port, and host :: takes IPv4 and IPv6."""
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    both = address.host == "::" and socket.has_dualstack_ipv6()
    try:
        return socket.create_server(address, family=family, dualstack_ipv6=both)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise InputError(
            f"Cannot listen on {address}: {cause}.",
            hint="Choose a free port above 1023, and an address of this machine or 0.0.0.0.",
        ) from None


def own_host() -> str:
    """This machine's address as others may know it, or failing that its name."""
    name = socket.gethostname()
    try:
        hosts = socket.gethostbyname_ex(name)[2]
    except OSError:
        return name
    return next((host for host in hosts if not is_loopback(host)), name)
