"""Fetches a message's pictures into memory.

Written by `pi-vision install astrbot`; edits are overwritten.
"""

import asyncio
import base64
import socket
from pathlib import Path
from urllib.parse import urljoin

import aiohttp
from aiohttp.abc import ResolveResult

from .guards import RefusedError, file_inside, require_public, require_web_url

MAX_BYTES = 20 << 20
MAX_REDIRECTS = 4
SIGNATURES = [(0, b"\x89PNG", "png"), (0, b"\xff\xd8", "jpeg"), (0, b"GIF8", "gif"), (8, b"WEBP", "webp")]


class PublicResolver(aiohttp.ThreadedResolver):
    """Checks the very addresses that are connected to, so a name cannot change in between."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        found = await super().resolve(host, port, family)
        require_public(entry["host"] for entry in found)
        return found


async def load(reference: str, data_folder: Path) -> dict[str, str]:
    """One picture, as the controller takes it."""
    if reference.startswith("base64://"):
        content = base64.b64decode(reference.removeprefix("base64://"))
    elif reference.startswith(("http://", "https://")):
        content = await download(reference)
    else:
        with file_inside(reference, data_folder).open("rb") as file:
            content = await asyncio.to_thread(file.read, MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise RefusedError("a picture is over 20 MiB")
    for offset, signature, kind in SIGNATURES:
        if content.startswith(signature, offset):
            return {"mediaType": f"image/{kind}", "data": base64.b64encode(content).decode()}
    raise RefusedError("a picture is not JPEG, PNG, WebP or GIF")


async def download(url: str) -> bytes:
    connector = aiohttp.TCPConnector(resolver=PublicResolver())
    async with aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(total=30)) as session:
        for _ in range(MAX_REDIRECTS + 1):
            require_web_url(url)
            async with session.get(url, allow_redirects=False, raise_for_status=True) as response:
                if response.status >= 300:
                    url = urljoin(url, response.headers.get("Location", ""))
                    continue
                content = bytearray()
                while len(content) <= MAX_BYTES and (chunk := await response.content.readany()):
                    content += chunk
                return bytes(content)
    raise RefusedError("a picture's address redirects too often")
