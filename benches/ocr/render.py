"""Renders pictures with known text: render.py FOLDER SEED. Each kind gets a folder for score.py.

Needs Chromium, Xvfb, xterm, ImageMagick, and the DejaVu, Liberation, JetBrains Mono and Noto fonts.
"""

import html
import json
import random
import subprocess
import sys
from pathlib import Path

from screens import in_chromium, in_xterm, virtual_display
from texts import Texts, borrowed_code, borrowed_diff, borrowed_prose

MONOSPACED = ["DejaVu Sans Mono", "Liberation Mono", "JetBrains Mono"]
PROPORTIONAL = ["DejaVu Sans", "Liberation Sans", "Liberation Serif", "Noto Sans"]
THEMES = [("#1e1e1e", "#d4d4d4"), ("#ffffff", "#24292f"), ("#002b36", "#93a1a1"), ("#fdf6e3", "#586e75")]
ANGLES = [1, -2, 4, -8, 90, 180, 270]


class Set:
    """One folder of pictures, each labelled with its lines."""

    def __init__(self, folder: Path, pick: random.Random) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.pick = pick
        self.manifest: list[dict[str, object]] = []

    def label(self, text: str, suffix: str = "png") -> Path:
        name = f"{len(self.manifest):02}.{suffix}"
        lines = [" ".join(line.split()) for line in text.splitlines() if line.strip()]
        self.manifest.append({"file": name, "strings": lines})
        (self.folder / "manifest.json").write_text(json.dumps(self.manifest), encoding="utf-8")
        return self.folder / name

    def add_page(self, text: str, font: str, pixels: int, scale: int = 1, size: str = "1280,900") -> Path:
        background, colour = self.pick.choice(THEMES)
        look = f"font:{pixels}px/{self.pick.choice([1.3, 1.5])} '{font}';font-variant-ligatures:none"
        page = f'<body style="background:{background};color:{colour};margin:20px"><pre style="{look}">'
        picture = self.label(text)
        in_chromium(page + html.escape(text), picture, scale, size)
        return picture

    def add_terminal(self, text: str, pixels: int, display: str) -> None:
        picture = self.label(text)
        source = picture.with_suffix(".txt")
        source.write_text(text, encoding="utf-8")
        in_xterm(source, picture, self.pick.choice(MONOSPACED), pixels, self.pick.choice(THEMES), display)

    def add_altered(self, original: Path, text: str, options: list[str], suffix: str = "png") -> None:
        subprocess.run(["convert", original, *options, self.label(text, suffix)], check=True)


def render_all(folder: Path, seed: int, display: str) -> None:
    pick = random.Random(seed)
    output, code, diffs, prose, jpeg, turned, large = (
        Set(folder / name, pick) for name in ("output", "code", "diffs", "prose", "jpeg", "turned", "4k")
    )
    for make in Texts(seed).kinds():
        text = make()
        font = {"chinese": "Noto Sans CJK SC", "japanese": "Noto Sans CJK JP"}.get(make.__name__)
        picture = output.add_page(text, font or pick.choice(MONOSPACED), pick.randint(12, 16))
        jpeg.add_altered(picture, text, ["-quality", "75"], "jpg")
    for pixels in (11, 13, 15):
        code.add_page(borrowed_code(pick), pick.choice(MONOSPACED), pixels, 2 if pixels == 15 else 1)
        code.add_terminal(borrowed_code(pick), pixels + 1, display)
    for pixels in (12, 14, 16, 20, 28):
        diffs.add_page(borrowed_diff(pick), pick.choice(MONOSPACED), pixels, size="1800,900")
    for font in PROPORTIONAL:
        text = borrowed_prose(pick)
        picture = prose.add_page(text, font, pick.randint(12, 16))
    for angle in ANGLES:
        turned.add_altered(picture, text, ["-virtual-pixel", "edge", "+distort", "SRT", str(angle)])
    for pixels, size in ((12, "3840,2160"), (14, "5120,2880")):
        large.add_page(borrowed_code(pick), pick.choice(MONOSPACED), pixels, size=size)


if __name__ == "__main__":
    with virtual_display() as display:
        render_all(Path(sys.argv[1]).resolve(), int(sys.argv[2]), display)
