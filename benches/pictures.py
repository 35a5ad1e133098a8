"""Makes the benchmarks' inputs afresh: pictures.py FOLDER KIND [SEED]. Needs Pillow and the DejaVu fonts."""

import random
import string
import sys
from collections.abc import Callable
from pathlib import Path

from PIL import Image, ImageChops, ImageDraw, ImageFont

Colour = tuple[int, int, int]
Line = tuple[str, Colour]
WORDS = ["let", "value", "port", "8080", "server.log", "=>", "true", "retry(3);", "E0382", "total:", "41.50", "user_id"]
INKS: dict[Colour, list[Colour]] = {
    (255, 255, 255): [(20, 20, 20), (190, 30, 30), (20, 110, 40), (30, 70, 190), (120, 120, 120)],
    (30, 31, 36): [(220, 220, 220), (250, 100, 90), (120, 220, 130), (120, 170, 250), (130, 130, 130)],
}


def some_lines(rng: random.Random, paper: Colour, count: int, words: int) -> list[Line]:
    return [(" ".join(rng.choices(WORDS, k=rng.randint(2, words))), rng.choice(INKS[paper])) for _ in range(count)]


def write(picture: Image.Image, lines: list[Line], size: int, origin: tuple[int, int] = (12, 12)) -> Image.Image:
    draw, font = ImageDraw.Draw(picture), ImageFont.truetype("DejaVuSansMono.ttf", size)
    for row, (text, ink) in enumerate(lines):
        draw.text((origin[0], origin[1] + row * size * 3 // 2), text, ink, font)
    return picture


def photograph(rng: random.Random, size: tuple[int, int], grain: int) -> Image.Image:
    shapes = Image.frombytes("RGB", (40, 30), rng.randbytes(3600)).resize(size, Image.Resampling.BICUBIC)
    noise = Image.frombytes("RGB", size, rng.randbytes(size[0] * size[1] * 3))
    return ImageChops.add(shapes, noise.point(lambda level: level * grain // 256))


def singles(folder: Path, rng: random.Random) -> None:
    paper = (30, 31, 36)
    for name in ["", *range(8)]:
        terminal = write(Image.new("RGB", (1280, 720), paper), some_lines(rng, paper, 22, 12), 16)
        terminal.save(folder / f"terminal{name}.png")
    retina = write(Image.new("RGB", (2880, 1800), paper), some_lines(rng, paper, 42, 18), 28)
    retina.convert("RGBA").save(folder / "retina.png")
    desktop = photograph(rng, (2880, 1800), 12)
    desktop.paste(retina.crop((0, 0, 2300, 1400)), (290, 200))
    desktop.save(folder / "desktop.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    photograph(rng, (4032, 3024), 24).save(folder / "phone.jpg", quality=90, exif=exif)
    write(Image.new("RGB", (1280, 12000), paper), some_lines(rng, paper, 560, 16), 14).save(folder / "page.png")
    huge = retina.resize((7740, 5160)).convert("RGBA")
    for index in range(8):
        huge.putpixel((0, 0), (index, 0, 0, 255))
        huge.save(folder / f"40mp-{index}.png", compress_level=1)


def screenshots(folder: Path, rng: random.Random) -> None:
    pages = [write(Image.new("RGB", (1280, 720), it), some_lines(rng, it, 22, 12), 16, (12, 50)) for it in [*INKS] * 10]
    for index in range(2000):
        page = write(pages[index % 20].copy(), [(f"screenshot {index}", (128, 128, 128))], 16)
        page.save(folder / f"{index:04}.png", compress_level=3)


def pairs(folder: Path, rng: random.Random) -> None:
    """1,000 originals; for each, a changed twin and a true copy, saved in one of four ways."""
    filters = [Image.Resampling.LANCZOS, Image.Resampling.BICUBIC, Image.Resampling.BILINEAR, Image.Resampling.BOX]
    for index in range(1000):
        paper, size = rng.choice([*INKS]), rng.choice([12, 13, 14, 16, 20, 26])
        lines = some_lines(rng, paper, 7, 4)
        changed, row = list(lines), rng.randrange(7)
        text, ink = lines[row]
        if index % 5:
            at = rng.choice([at for at, char in enumerate(text) if char != " "])
            char = rng.choice((string.ascii_letters + string.digits + ".,:;").replace(text[at], ""))
            changed[row] = (text[:at] + char + text[at + 1 :], ink)
        else:
            changed[row] = (text, rng.choice([other for other in INKS[paper] if other != ink]))
        original, twin = (write(Image.new("RGB", (720, 320), paper), it, size) for it in (lines, changed))
        way = ["same", "jpeg", "half", "half-jpeg"][index % 4]
        quality, resample = rng.randint(75, 95), rng.choice(filters)
        for kind, picture in (("original", original), (f"changed-{way}", twin), (f"copy-{way}", original)):
            (folder / kind).mkdir(exist_ok=True)
            saved = picture.resize((360, 160), resample) if "half" in kind else picture
            suffix = "jpg" if "jpeg" in kind else "bmp" if kind == "copy-same" else "png"
            saved.save(folder / kind / f"{index}.{suffix}", quality=quality, compress_level=1)


def commas(folder: Path, rng: random.Random) -> None:
    """252 amounts in small grey print; for each, a JPEG of itself and one with a full stop for its comma."""
    for index in range(252):
        font = ImageFont.truetype(rng.choice(["DejaVuSans.ttf", "DejaVuSerif.ttf"]), rng.randint(10, 12))
        amount, grey = f"Total {rng.randint(1, 9)},{rng.randint(100, 999)}", rng.randint(100, 170)
        origin, quality = (rng.randint(10, 200), rng.randint(10, 60)), rng.randint(60, 95)
        for kind, text in (("original", amount), ("copy-jpeg", amount), ("changed-jpeg", amount.replace(",", "."))):
            picture = write(Image.new("RGB", (400, 120), "white"), [(f"Invoice {index}", (0, 0, 0))], 26, (9, 80))
            ImageDraw.Draw(picture).text(origin, text, (grey,) * 3, font)
            (folder / kind).mkdir(exist_ok=True)
            picture.save(folder / kind / f"{index}.{'png' if kind == 'original' else 'jpg'}", quality=quality)


KINDS: dict[str, Callable[[Path, random.Random], None]] = {
    it.__name__: it for it in (singles, screenshots, pairs, commas)
}

if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir(parents=True, exist_ok=True)
    KINDS[sys.argv[2]](target, random.Random(sys.argv[3] if len(sys.argv) > 3 else None))
