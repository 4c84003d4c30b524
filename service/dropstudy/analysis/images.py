"""Turns Vega-Lite into images, and provides the script that draws it in a browser.

vl-convert holds the GIL and some 200 MB, so it runs in a process of its own: this module, run as a program.
"""

import base64
import json
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from typing import Any, Literal

Format = Literal["png", "svg", "pdf"]

_PNG_SCALE = 2
_SECONDS = 120
_SLOTS = threading.Semaphore(2)


def render(specs: Sequence[Mapping[str, Any]], format: Format) -> list[bytes]:
    return _apart(format, specs) if specs else []


def script_version() -> str:
    return version("vl-convert-python")


@cache
def script() -> bytes:
    """Vega, Vega-Lite and Vega-Embed, as vl-convert ships them. Bundling takes seconds, so it is kept on disk."""
    import numpy as np

    from dropstudy_trainer.data.cache import cached

    def bundle() -> Any:
        return np.frombuffer(_apart("script", [{}])[0], np.uint8)

    return cached("scripts", script_version(), bundle, keep=2).tobytes()


def _apart(kind: str, specs: Sequence[Mapping[str, Any]]) -> list[bytes]:
    command = [sys.executable, "-P", __file__, kind]
    with _SLOTS:
        done = subprocess.run(command, input=json.dumps(specs).encode(), capture_output=True, timeout=_SECONDS)
    if done.returncode:
        raise OSError(f"vl-convert failed with status {done.returncode}: {done.stderr.decode(errors='replace')[-500:]}")
    return [base64.b64decode(line) for line in done.stdout.splitlines()]


def _convert(kind: str, spec: dict[str, Any]) -> bytes:
    import vl_convert

    match kind:
        case "png":
            return vl_convert.vegalite_to_png(spec, scale=_PNG_SCALE, allowed_base_urls=[])
        case "pdf":
            return vl_convert.vegalite_to_pdf(spec, allowed_base_urls=[])
        case "svg":
            return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]).encode()
    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;").encode()


if __name__ == "__main__":
    for each in json.load(sys.stdin):
        print(base64.b64encode(_convert(sys.argv[1], each)).decode())
