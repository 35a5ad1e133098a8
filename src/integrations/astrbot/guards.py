"""Which addresses and files the plugin may touch.

Written by `pi-vision install astrbot`; edits are overwritten.
"""

import re
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

PRIVATE = [IPv4Network(it) for it in ("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10")]
# The rest of IPv6 is local, reserved, or a wrapper around an IPv4 address.
GLOBAL_UNICAST = IPv6Network("2000::/3")


class RefusedError(Exception):
    """Its text is for the admin."""


def controller_origin(url: str) -> str:
    """The token travels in the clear, so only to a literal address on a private network."""
    match = re.fullmatch(r"http://([0-9.]+):([0-9]{1,5})/?", url.strip())
    try:
        if match and 0 < int(match[2]) < 65536 and any(IPv4Address(match[1]) in network for network in PRIVATE):
            return f"http://{match[1]}:{match[2]}"
    except ValueError:
        pass
    raise RefusedError("controller_url must be http://<loopback, RFC 1918 or Tailscale IPv4>:<port>")


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address) and (address not in GLOBAL_UNICAST or address.sixtofour or address.teredo):
        return False
    return address.is_global and not address.is_multicast


def require_public(addresses: Iterable[str]) -> None:
    if not all(map(is_public, addresses)):
        raise RefusedError("a picture's address is not public")


def require_web_url(url: str) -> None:
    """Checks a literal address. A name is checked by the resolver that then connects."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username is not None:
        raise RefusedError("a picture's address is not a plain web address")
    # Short forms such as 127.1 are addresses too, and would skip the resolver.
    if ":" in parts.hostname or parts.hostname.replace(".", "").isdigit():
        try:
            require_public([parts.hostname])
        except ValueError as error:
            raise RefusedError("a picture's address is not valid") from error


def file_inside(reference: str, data_folder: Path) -> Path:
    path = Path(url2pathname(urlsplit(reference).path) if reference.startswith("file:") else reference).resolve()
    if not (path.is_relative_to(data_folder.resolve()) and path.is_file()):
        raise RefusedError("a picture is not a file in AstrBot's data folder")
    return path
