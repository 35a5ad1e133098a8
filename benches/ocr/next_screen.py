"""Times a screen that differs from the last in two lines: next_screen.py PICTURE...

Each picture is read over MCP, and then a copy in which two lines have their halves swapped.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from PIL import Image, ImageChops


def with_two_lines_changed(picture: Path, target: Path, env: dict[str, str]) -> None:
    reply = subprocess.check_output(["pi-vision", "describe", "--json", picture], env=env)
    lines = json.loads(reply)["results"][0]["lines"]
    image = Image.open(picture).convert("RGBA")
    for line in (lines[len(lines) // 3], lines[len(lines) * 2 // 3]):
        x, y, width, height = line["box"]
        middle_word_x = line["words"][len(line["words"]) // 2]["box"][0]
        strip = image.crop((x, y, x + width, y + height))
        image.paste(ImageChops.offset(strip, x - middle_word_x or width // 2, 0), (x, y))
    image.save(target)


class Server:
    def __init__(self, env: dict[str, str]) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(["pi-vision", "mcp"], stdin=pipe, stdout=pipe, env=env, text=True)
        client = {"name": "bench", "version": "1"}
        self.call("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})

    def call(self, method: str, params: dict[str, Any]) -> str:
        assert self.process.stdin and self.process.stdout
        request = {"jsonrpc": "2.0", "id": time.monotonic_ns(), "method": method, "params": params}
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return self.process.stdout.readline()

    def seconds_to_read(self, picture: Path) -> float:
        began = time.monotonic()
        reply = self.call("tools/call", {"name": "vision_analyze", "arguments": {"paths": [str(picture)]}})
        assert "[Image analysis]" in reply, reply
        return time.monotonic() - began


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        env = {**os.environ, "VISION_MODEL": "local/ocr", "PI_CODING_AGENT_DIR": f"{scratch}/first"}
        server = Server({**env, "PI_CODING_AGENT_DIR": f"{scratch}/second"})
        shares = []
        for picture in map(Path, sys.argv[1:]):
            changed = Path(scratch, "changed.png")
            with_two_lines_changed(picture, changed, env)
            cold = server.seconds_to_read(picture.resolve())
            shares.append(server.seconds_to_read(changed) / cold)
        server.process.communicate()
    print(f"Share of the cold time: median {statistics.median(shares):.2f}, worst {max(shares):.2f}")


if __name__ == "__main__":
    main()
