"""Scores OCR on labelled pictures: score.py FOLDER... [--engine NAME]... [--misses].

Each folder has a manifest.json: a list of {"file", "strings"}. A string counts if it stands in the
text exactly, with each run of white space taken as one space.
"""

import argparse
import difflib
import json
import time
from dataclasses import dataclass
from pathlib import Path

from engines import ENGINES


@dataclass
class Labelled:
    picture: Path
    strings: list[str]


def labelled_in(folder: Path) -> list[Labelled]:
    manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
    return [Labelled(folder / entry["file"], entry["strings"]) for entry in manifest]


def nearest(wanted: str, lines: list[str]) -> str:
    def likeness(line: str) -> int:
        blocks = difflib.SequenceMatcher(None, wanted, line, autojunk=False).get_matching_blocks()
        return sum(block.size**2 for block in blocks)

    line = max(lines, key=likeness, default="")
    match = difflib.SequenceMatcher(None, wanted, line, autojunk=False).find_longest_match()
    start = max(match.b - match.a - 4, 0)
    return line[start : start + len(wanted) + 8]


def score(engine: str, pictures: list[Labelled], shows_misses: bool) -> str:
    read = ENGINES[engine]
    read(pictures[0].picture)  # So that loading it is not timed.
    exact = doubtful = unread = 0
    seconds = 0.0
    for each in pictures:
        began = time.monotonic()
        text = read(each.picture)
        seconds += time.monotonic() - began
        doubtful += text.count("[doubtful:")
        unread += text.count("[unread:")
        lines = [" ".join(line.split()) for line in text.splitlines()]
        for wanted in each.strings:
            if any(wanted in line for line in lines):
                exact += 1
            elif shows_misses:
                print(f"{each.picture.stem[-22:]}: {wanted}  ->  {nearest(wanted, lines)}")
    total = sum(len(each.strings) for each in pictures)
    return f"| {engine} | {exact} of {total}, {exact / total:.1%} | {doubtful} | {unread} | {seconds:.1f} s |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--engine", action="append", choices=ENGINES)
    parser.add_argument("--misses", action="store_true")
    options = parser.parse_args()
    pictures = [each for folder in options.folders for each in labelled_in(folder)]
    rows = [score(engine, pictures, options.misses) for engine in options.engine or ["pi-vision"]]
    print("| Engine | Strings exact | Doubtful lines | Unread places | Time |\n|---|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
