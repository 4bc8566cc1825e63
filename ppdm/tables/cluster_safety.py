"""Refusing a running Dask cluster that others could read from, before it sees a row."""

import ipaddress
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from ppdm.errors import InputError

_OVERRIDE = (
    "If its network is closed to all others, add --cluster-insecure (in Python, "
    "ppdm.Cluster(..., insecure=True))."
)


def require_tls(addresses: Iterable[str]) -> None:
    """Refuse a scheduler or a worker that is reached in the clear from beyond this machine."""
    from distributed.comm.addressing import normalize_address

    for address in addresses:
        parts = urlsplit(normalize_address(address))
        if parts.scheme not in ("tls", "wss", "inproc") and not _is_loopback(parts.hostname or ""):
            raise InputError(
                f"The cluster at {address} has no TLS, so your rows would cross its network in "
                "the clear, and anyone there could run code on it.",
                hint="Give a tls:// address, with the certificates in Dask's configuration. "
                + _OVERRIDE,
            )


def require_closed_dashboards(client: Any) -> None:
    """Dask's web pages have no password, and show its logs and what each worker is doing."""
    listening = {client.scheduler.address: client.run_on_scheduler(_web_hosts)}
    listening |= client.run(_web_hosts)
    for address, hosts in listening.items():
        if not all(map(_is_loopback, hosts)):
            raise InputError(
                f"The Dask process at {address} serves its dashboard to the network, with no "
                "password.",
                hint="Start the scheduler and each worker with --dashboard-address 127.0.0.1:0. "
                + _OVERRIDE,
            )


def _web_hosts(dask_scheduler: Any = None, dask_worker: Any = None) -> list[str]:
    """Runs at the scheduler or a worker, which Dask passes by these names."""
    server = getattr(dask_scheduler or dask_worker, "http_server", None)
    return [each.getsockname()[0] for each in server._sockets.values()] if server else []


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
