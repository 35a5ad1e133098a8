"""Scores OCR engines on render.py's output: score.py FOLDER [pi-vision tesseract rapidocr] [-v].

Needs `pi-vision` on PATH with VISION_OCR_MODEL_DIR set, tesseract with chi_sim and jpn, and rapidocr.
"""

import difflib
import functools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rapidfuzz.distance import Levenshtein

TOKEN = re.compile(r"[A-Za-z0-9_]+(?:[./:-]+[A-Za-z0-9_]+)*")
# What cannot be guessed from a dictionary: it has a digit, a joiner or an inner capital.
IDENTIFIER = re.compile(r"\d|[_./:-]|.[A-Z]")


def pi_vision(picture: Path) -> str:
    with tempfile.TemporaryDirectory() as home:
        env = {**os.environ, "PI_CODING_AGENT_DIR": home, "VISION_MODEL": "local/ocr"}
        reply = subprocess.check_output(["pi-vision", "describe", "--json", picture], env=env)
    return str(json.loads(reply)["results"][0]["text"])


def tesseract(picture: Path) -> str:
    language = {"chinese": "chi_sim+eng", "japanese": "jpn+eng"}.get(picture.stem.split("-")[0], "eng")
    command = ["tesseract", str(picture), "-", "--psm", "6", "-l", language]
    env = {**os.environ, "OMP_THREAD_LIMIT": "1"}
    return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL, env=env)


@functools.cache
def rapidocr_engine() -> Any:
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "error"})


def rapidocr(picture: Path) -> str:
    return "\n".join(rapidocr_engine()(str(picture)).txts or [])


ENGINES: dict[str, Callable[[Path], str]] = {"pi-vision": pi_vision, "tesseract": tesseract, "rapidocr": rapidocr}


def score(name: str, pictures: list[Path], is_verbose: bool) -> str:
    exact = identifiers = errors = characters = 0
    seconds = []
    for picture in pictures:
        began = time.monotonic()
        read = unicodedata.normalize("NFKC", ENGINES[name](picture))
        if "retina" not in picture.stem:
            seconds.append(time.monotonic() - began)
        truth = unicodedata.normalize("NFKC", picture.with_suffix(".txt").read_text(encoding="utf-8"))
        wanted = {token for token in TOKEN.findall(truth) if IDENTIFIER.search(token)}
        exact += len(wanted & set(TOKEN.findall(read)))
        identifiers += len(wanted)
        errors += Levenshtein.distance("".join(truth.split()), "".join(read.split()))
        characters += len("".join(truth.split()))
        if is_verbose:
            changes = difflib.unified_diff(truth.splitlines(), read.splitlines(), picture.name, n=0, lineterm="")
            print("\n".join(line for line in changes if not line.startswith(("@@", "+++"))))
    quality = f"{exact / identifiers:.1%} of {identifiers} | {errors / characters:.2%}"
    return f"| {name} | {quality} | {statistics.median(seconds):.2f} s |"


def main() -> None:
    pictures = sorted(path for path in Path(sys.argv[1]).iterdir() if path.suffix != ".txt")
    print("| Engine | Identifiers exact | Character errors | Median, 1280x720 |\n|---|---|---|---|")
    for name in [name for name in ENGINES if name in sys.argv] or ENGINES:
        print(score(name, pictures, "-v" in sys.argv), flush=True)


if __name__ == "__main__":
    main()
