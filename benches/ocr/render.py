"""Renders screenshots with known text: render.py FOLDER SEED.

Needs Chromium, Xvfb, xterm, ImageMagick, and the DejaVu, Liberation, JetBrains Mono and Noto CJK fonts.
"""

import html
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from texts import Texts

COUNT = 35
MONOSPACED = ["DejaVu Sans Mono", "Liberation Mono", "JetBrains Mono"]
THEMES = [("#1e1e1e", "#d4d4d4"), ("#ffffff", "#24292f"), ("#002b36", "#93a1a1"), ("#fdf6e3", "#586e75")]


def in_chromium(page: str, target: Path, scale: int = 1, size: str = "1280,720") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "page.html")
        source.write_text(f"<meta charset=utf-8>{page}", encoding="utf-8")
        flags = ["--headless", "--disable-gpu", "--no-first-run", "--hide-scrollbars", f"--user-data-dir={scratch}"]
        flags += ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        flags += [f"--window-size={size}", f"--force-device-scale-factor={scale}", f"--screenshot={target}"]
        subprocess.run(["chromium", *flags, source.as_uri()], check=True, capture_output=True)


def in_xterm(text_file: Path, target: Path, font: str, pixels: int, theme: tuple[str, str], display: str) -> None:
    look = ["-fa", f"{font}:pixelsize={pixels}", "-bg", theme[0], "-fg", theme[1], "-b", "12", "-bw", "0"]
    show = ["sh", "-c", 'printf "\\033[?25l"; cat "$0"; sleep 9', str(text_file)]
    with subprocess.Popen(["xterm", "-display", display, "-geometry", "220x70+0+0", *look, "-e", *show]) as xterm:
        time.sleep(1.2)
        subprocess.run(["import", "-display", display, "-window", "root", target], check=True)
        xterm.terminate()


def render_all(folder: Path, seed: int, display: str) -> None:
    texts, pick = Texts(seed), random.Random(seed)
    for index in range(COUNT):
        make = texts.kinds()[index % 7]
        style = ["terminal", "browser", "11px", "retina", "jpeg"][index // 7]
        is_cjk = make.__name__ in ("chinese", "japanese")
        name = folder / f"{make.__name__}-{style}"
        text, picture = make(), name.with_suffix(".png")
        name.with_suffix(".txt").write_text(text, encoding="utf-8")
        theme, pixels = pick.choice(THEMES), 11 if style == "11px" else pick.choice([13, 14, 15, 16])
        font = f"Noto Sans CJK {'SC' if make.__name__ == 'chinese' else 'JP'}" if is_cjk else pick.choice(MONOSPACED)
        if style == "terminal" and not is_cjk:
            in_xterm(name.with_suffix(".txt"), picture, font, pixels, theme, display)
            continue
        look = f"font:{pixels}px/{pick.choice([1.3, 1.5])} '{font}';font-variant-ligatures:none"
        page = f'<body style="background:{theme[0]};color:{theme[1]};margin:20px"><pre style="{look}">'
        in_chromium(page + html.escape(text), picture, 2 if style == "retina" else 1)
        if style == "jpeg":
            subprocess.run(["convert", picture, "-quality", "75", name.with_suffix(".jpg")], check=True)
            picture.unlink()


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x720x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as screen:
        try:
            assert screen.stdout
            render_all(folder, int(sys.argv[2]), f":{screen.stdout.readline().strip()}")
        finally:
            screen.terminate()


if __name__ == "__main__":
    main()
