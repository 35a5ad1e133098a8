"""score.py FOLDER [--misses]: `pi-vision measure` against what render.mts recorded."""

import json
import math
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Edges = list[float]

BINARY = os.environ.get("PI_VISION_BINARY", "target/release/pi-vision")
passed: Counter[str] = Counter()
tried: Counter[str] = Counter()


def measure(picture: Path, *options: str) -> Json:
    command = [BINARY, "measure", str(picture), "--json", *options]
    return dict(json.loads(subprocess.run(command, capture_output=True, check=True).stdout))


def count(name: str, is_right: bool, what: object) -> None:
    tried[name] += 1
    passed[name] += is_right
    if not is_right and "--misses" in sys.argv:
        print(f"  {name}: {what}")


def edges(box: list[int]) -> Edges:
    return [box[0], box[1], box[0] + box[2], box[1] + box[3]]


def scaled(box: Edges, scale: int) -> Edges:
    """Chromium paints an edge at the nearest CSS pixel."""
    return [math.floor(edge + 0.5) * scale for edge in box]


def is_near(first: Edges, second: Edges) -> bool:
    return all(abs(a - b) <= 2 for a, b in zip(first, second, strict=True))


def holds(box: Edges, x: float, y: float) -> bool:
    return box[0] <= x < box[2] and box[1] <= y < box[3]


def distance(colour: str, levels: list[int]) -> int:
    return max(abs(a - b) for a, b in zip(bytes.fromhex(colour[1:]), levels, strict=True))


def score_boxes(found: Json, truth: Json) -> None:
    """A box is false if no element of the page is there. Rules and pictures are not scored."""
    scale = truth["scale"]
    boxes = [it for it in found["shapes"] if it["kind"] in ("box", "gradient")]
    on_top = {tuple(scaled(it["box"], scale)): it for it in truth["boxes"]}
    for place, box in on_top.items():
        there = [it for it in boxes if is_near(edges(it["box"]), list(place))]
        # A translucent fill is rounded differently by the page and by the canvas that mixed ours.
        slack = 0 if box["isOpaque"] else 2
        right = [it for it in there if distance(it["fill"], box["fill"]) <= slack]
        count("Boxes within 2 px, with the exact fill", bool(right), (place, box["name"], there))
        if right:
            radius = box["radius"] * scale
            is_close = abs(right[0]["radius"] - radius) <= max(2, radius * 0.2)
            count("Radii within 2 px or 20%", is_close, (place, radius, right[0]["radius"]))
    elements = [scaled(it, scale) for it in truth["elements"]]
    drawings = [scaled(it, scale) for it in truth["drawings"]]
    for box in boxes:
        place_found = edges(box["box"])
        if not any(holds(it, place_found[0] + 2, place_found[1] + 2) for it in drawings):
            is_real = any(is_near(place_found, it) for it in elements)
            count("Boxes that are not false", is_real, (place_found, box["fill"], box["border"]))


def score_texts(found: Json, truth: Json) -> None:
    """A text that was not found counts as wrong."""
    scale = truth["scale"]
    for text in truth["texts"]:
        left, top, right, bottom = scaled(text["box"], scale)
        level = [it for it in found["texts"] if top <= it["box"][1] + it["box"][3] / 2 < bottom]
        shared = [(min(right, edges(it["box"])[2]) - max(left, it["box"][0]), it) for it in level]
        nothing: tuple[float, Json] = (0, {})
        width, ours = max(shared, key=lambda it: it[0], default=nothing)
        what = (text, ours.get("text"), ours.get("color"), ours.get("font_size"))
        is_close = width > 0 and distance(ours["color"], text["color"]) <= 16
        count("Text colours within 16", is_close, what)
        is_close = width > 0 and abs(ours["font_size"] / (text["size"] * scale) - 1) <= 0.15
        count("Font sizes within 15%", is_close, what)


def score_clicks(picture: Path, controls: list[tuple[str, Edges]]) -> None:
    """The first match must be in a control with that label."""
    for label in sorted({label for label, _ in controls}):
        matches = measure(picture, "--find", label)["matches"]
        boxes = [box for other, box in controls if other.lower() == label.lower()]
        is_inside = bool(matches) and any(holds(box, *matches[0]["point"]) for box in boxes)
        count("First click point in its control", is_inside, (label, boxes, matches[:1]))


def main() -> None:
    folder = Path(sys.argv[1])
    labelled = folder / "manifest.json"
    for entry in json.loads(labelled.read_text()) if labelled.exists() else []:
        controls = [(it["label"], edges(it["box"])) for it in entry["controls"]]
        score_clicks(folder / entry["file"], controls)
    for picture in sorted(folder.glob("*@[12].png")):
        if "--misses" in sys.argv:
            print(picture.name)
        truth = json.loads(picture.with_suffix(".json").read_text())
        found = measure(picture)
        score_boxes(found, truth)
        score_texts(found, truth)
        if "--no-clicks" not in sys.argv:
            texts = [it["text"].lower() for it in truth["texts"]]
            controls = [(it["label"], scaled(it["box"], truth["scale"])) for it in truth["controls"]]
            # Where a heading has the same words, the label does not say which is meant.
            score_clicks(picture, [it for it in controls if texts.count(it[0].lower()) == 1])
    for name, total in tried.items():
        print(f"{name}: {passed[name] / total:.1%} of {total}")


if __name__ == "__main__":
    main()
