"""Writes the inputs of documents.mts into FOLDER. Needs Pillow, pillow-heif, ffmpeg and Chromium."""

import html
import inspect
import os
import random
import subprocess
import sys
import tarfile
from pathlib import Path

import pillow_heif
from PIL import Image, ImageFilter

SIDEWAYS = 6


def write_pdf(file: Path, pages: int) -> None:
    """Printed by Chromium, with about 400 words on each page."""
    words = html.escape(inspect.getsource(tarfile)).split()
    starts = (page * 400 % (len(words) - 400) for page in range(pages))
    texts = (" ".join(words[start : start + 400]) for start in starts)
    source = file.with_suffix(".html")
    source.write_text("".join(f"<p style='break-before:page'>{text}</p>" for text in texts))
    options = ["--headless", "--disable-background-networking", f"--print-to-pdf={file}"]
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    subprocess.run(["chromium", *options, *as_root, source], check=True, capture_output=True)


def photo(size: tuple[int, int]) -> Image.Image:
    """Grain that compresses about as a phone's photo does."""
    small = (size[0] // 4, size[1] // 4)
    grain = Image.frombytes("RGB", small, random.randbytes(small[0] * small[1] * 3))
    return grain.filter(ImageFilter.GaussianBlur(1)).resize(size)


def write_recording(file: Path) -> None:
    """A page that scrolls and stops, with a toast from 41.3 s to 42.3 s."""
    page = file.with_suffix(".png")
    pdf = file.with_name("10.pdf")
    subprocess.run(["pdftoppm", "-png", "-singlefile", "-scale-to-x", "1920", pdf, file.with_suffix("")], check=True)
    filters = [
        "loop=-1:1",
        "crop=1920:1080:0:'40*(floor(t/6)+min(mod(t,6),1))'",
        "drawbox=1500:950:360:80:0xdc2626:fill:enable='between(t,41.3,42.3)'",
    ]
    output = ["-vf", ",".join(filters), "-t", "60", "-pix_fmt", "yuv420p", "-preset", "veryfast"]
    subprocess.run(["ffmpeg", "-v", "error", "-r", "30", "-i", page, *output, file], check=True)


def main(folder: Path) -> None:
    folder.mkdir(parents=True)
    random.seed(1)
    for pages in (10, 500):
        write_pdf(folder / f"{pages}.pdf", pages)
    exif = Image.Exif()
    exif[0x112] = SIDEWAYS
    photo((16320, 12240)).save(folder / "200mp.jpg", quality=85, exif=exif)
    pillow_heif.options.GRID_TILE_SIZE = 512
    pillow_heif.from_pillow(photo((4032, 3024))).save(
        folder / "12mp.heic", quality=45, enc_params={"preset": "ultrafast"}
    )
    write_recording(folder / "recording.mp4")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
