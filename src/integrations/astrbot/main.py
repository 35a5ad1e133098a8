"""Forwards admins' private /pi messages, and relays the replies.

Written by `pi-vision install astrbot`; edits are overwritten.
"""

import asyncio
import re
import uuid
from pathlib import Path
from typing import Any

import aiohttp
from astrbot.api import AstrBotConfig, logger
from astrbot.api.event import AstrMessageEvent, MessageChain, filter
from astrbot.api.message_components import Image, Plain
from astrbot.api.star import Context, Star
from astrbot.core.utils.astrbot_path import get_astrbot_data_path

from . import pictures
from .guards import RefusedError, controller_origin

COMMAND = re.compile(r"\s*[/／]pi(?![!-~])", re.IGNORECASE)
RETRY_SECONDS = 3
TRIES = 4
UNREACHABLE = (aiohttp.ClientError, TimeoutError)


class PiVisionRemote(Star):
    def __init__(self, context: Context, config: AstrBotConfig) -> None:
        super().__init__(context)
        self.config = config

    async def initialize(self) -> None:
        self.relaying = asyncio.create_task(self.relay())

    async def terminate(self) -> None:
        self.relaying.cancel()

    @filter.event_message_type(filter.EventMessageType.ALL)
    async def forward(self, event: AstrMessageEvent) -> None:
        parts = event.get_messages()
        text = "".join(part.text for part in parts if isinstance(part, Plain))
        if not COMMAND.match(text):
            return
        if event.is_private_chat() and event.is_admin():
            references = [part.url or part.file or "" for part in parts if isinstance(part, Image)]
            for reply in await self.replies_to(event.unified_msg_origin, text, references):
                await event.send(MessageChain().message(reply))
        # For everyone else too, or AstrBot's own model would answer them.
        event.stop_event()

    async def replies_to(self, chat: str, text: str, references: list[str]) -> list[str]:
        try:
            images = [await pictures.load(reference, Path(get_astrbot_data_path())) for reference in references]
        except (RefusedError, OSError, ValueError, *UNREACHABLE) as error:
            cause = error if isinstance(error, RefusedError) else "a picture could not be fetched"
            return [f"Nothing was sent to Pi: {cause}."]
        language = self.config.get("language", "auto")
        message = {"id": uuid.uuid4().hex, "chat": chat, "text": text, "images": images, "language": language}
        for _ in range(TRIES):
            try:
                return list((await self.post("/v1/chat", message))["replies"])
            except RefusedError as error:
                return [f"Nothing was sent to Pi: {error}"]
            except UNREACHABLE:
                await asyncio.sleep(RETRY_SECONDS)
        return ["The controller cannot be reached. Check /pi queue later, before you send this again."]

    async def relay(self) -> None:
        """The controller keeps each reply until it hears that it was delivered."""
        delivered: list[str] = []
        while True:
            try:
                letters = (await self.post("/v1/chat/outbox", {"delivered": delivered}))["letters"]
            except (RefusedError, *UNREACHABLE):
                await asyncio.sleep(RETRY_SECONDS)
                continue
            delivered, offline = [], set()
            for letter in letters:
                if letter["chat"] not in offline and await self.deliver(letter["chat"], letter["text"]):
                    delivered.append(letter["id"])
                else:
                    offline.add(letter["chat"])
            if offline:
                await asyncio.sleep(RETRY_SECONDS)

    async def deliver(self, chat: str, text: str) -> bool:
        try:
            return bool(await self.context.send_message(chat, MessageChain().message(text)))
        except Exception as error:  # Each chat platform raises its own kinds.
            logger.warning("pi-vision: a reply is waiting for the chat (%s)", type(error).__name__)
            return False

    async def post(self, route: str, body: dict[str, Any]) -> Any:
        url = controller_origin(self.config.get("controller_url", "")) + route
        headers = {"Authorization": f"Bearer {self.config.get('controller_bearer', '').strip()}"}
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=40)) as session,
            session.post(url, json=body, headers=headers, allow_redirects=False) as response,
        ):
            reply = await response.json()
            if response.status != 200:
                raise RefusedError(reply.get("message", response.status))
            return reply
