"""Takes screenshots of Chromium and of xterm."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def in_chromium(page: str, target: Path, scale: int = 1, size: str = "1280,720") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "page.html")
        source.write_text(f"<meta charset=utf-8>{page}", encoding="utf-8")
        flags = ["--headless", "--disable-gpu", "--no-first-run", "--hide-scrollbars", f"--user-data-dir={scratch}"]
        flags += ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        flags += ["--enable-lcd-text"]
        flags += [f"--window-size={size}", f"--force-device-scale-factor={scale}", f"--screenshot={target}"]
        subprocess.run(["chromium", *flags, source.as_uri()], check=True, capture_output=True)


def in_xterm(text_file: Path, target: Path, font: str, pixels: int, theme: tuple[str, str], display: str) -> None:
    look = ["-fa", f"{font}:pixelsize={pixels}:rgba=rgb", "-bg", theme[0], "-fg", theme[1], "-b", "12", "-bw", "0"]
    show = ["sh", "-c", 'printf "\\033[?25l"; cat "$0"; sleep 9', str(text_file)]
    with subprocess.Popen(["xterm", "-display", display, "-geometry", "220x70+0+0", *look, "-e", *show]) as xterm:
        time.sleep(1.2)
        subprocess.run(["import", "-display", display, "-window", "root", target], check=True)
        xterm.terminate()


@contextmanager
def virtual_display() -> Iterator[str]:
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x720x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as screen:
        try:
            assert screen.stdout
            yield f":{screen.stdout.readline().strip()}"
        finally:
            screen.terminate()
