"""The OCR engines that are compared. Each takes a picture's path, and gives its text.

Needs `pi-vision` on PATH with VISION_OCR_MODEL_DIR set, and rapidocr with onnxruntime and openvino.
"""

import functools
import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any


def pi_vision(picture: Path) -> str:
    """A new process for each picture, with an empty library."""
    with tempfile.TemporaryDirectory() as home:
        env = {**os.environ, "PI_CODING_AGENT_DIR": home, "VISION_MODEL": "local/ocr"}
        reply = subprocess.check_output(["pi-vision", "describe", "--json", picture], env=env)
    return str(json.loads(reply)["results"][0]["text"])


@functools.cache
def loaded_rapidocr(runtime: str) -> Any:
    from rapidocr import EngineType, RapidOCR

    runtimes = {f"{stage}.engine_type": EngineType(runtime) for stage in ("Det", "Cls", "Rec")}
    return RapidOCR(params={"Global.log_level": "error", **runtimes})


def rapidocr(runtime: str, picture: Path) -> str:
    """It stays loaded between pictures."""
    return "\n".join(loaded_rapidocr(runtime)(str(picture)).txts or [])


ENGINES: dict[str, Callable[[Path], str]] = {
    "pi-vision": pi_vision,
    "rapidocr-onnxruntime": functools.partial(rapidocr, "onnxruntime"),
    "rapidocr-openvino": functools.partial(rapidocr, "openvino"),
}
