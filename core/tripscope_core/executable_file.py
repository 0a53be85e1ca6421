"""The file of a saved Executable. docs/formats.md describes it."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tripscope_core.engine.from_mlir import ModuleTarget
from tripscope_core.engine.network import Options
from tripscope_core.errors import TripyException
from tripscope_core.files import StrPath, replacing
from tripscope_core.frontend.signature import Place
from tripscope_core.mlir.module import Module
from tripscope_core.trace.origins import capture_stack

FORMAT, VERSION = "tripscope-executable", 1


def write(path: StrPath, target: ModuleTarget, places: Sequence[Place], returns_sequence: bool) -> None:
    for argument, keys in places:
        if not all(isinstance(key, (str, int)) for key in keys):
            raise TripyException(
                f"Only str and int keys can be saved, but an input is at {list(keys)} in {argument!r}."
            )
    head = {
        "format": FORMAT,
        "version": VERSION,
        "inputs": [place._asdict() for place in places],
        "returns_sequence": returns_sequence,
        "options": target.options._asdict(),
        "mlir": target.module.print(locations=False),
    }
    with replacing(path) as file:  # one weight at a time, so as never to hold them all twice
        file.write(f'{json.dumps(head)[:-1]}, "weights": {{'.encode())
        for index, (name, data) in enumerate(target.module.weights.items()):
            file.writelines([f'{", " * bool(index)}{json.dumps(name)}: "'.encode(), base64.b64encode(data.data), b'"'])
        file.write(b"}}\n")


def _restore(saved: dict[str, Any]) -> tuple[ModuleTarget, list[Place], bool]:
    weights = saved["weights"]
    for name in weights:
        weights[name] = base64.b64decode(weights[name], validate=True)
    module = Module.parse(saved["mlir"], weights)
    places = [Place(each["argument"], tuple(each["keys"])) for each in saved["inputs"]]
    if len(places) != len(module.graph.inputs):
        raise ValueError("its inputs do not match its MLIR")
    return ModuleTarget(module, Options(**saved["options"]), capture_stack()), places, bool(saved["returns_sequence"])


def read(path: StrPath) -> tuple[ModuleTarget, list[Place], bool]:
    try:
        saved = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise TripyException(f"Could not read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise TripyException(f"{path} is cut short, or is not JSON: {error}.") from None
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise TripyException(f"{path} is not an executable that tripscope saved.")
    if saved.get("version") != VERSION:
        raise TripyException(f"{path} has format version {saved.get('version')}, and this tripscope reads {VERSION}.")
    try:
        return _restore(saved)
    except (LookupError, TypeError, ValueError, AttributeError, TripyException) as error:
        raise TripyException(f"{path} is damaged: {getattr(error, 'message', repr(error))}") from None
