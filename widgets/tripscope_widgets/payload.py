"""What goes to the browser."""

import gzip
import json
from pathlib import Path
from typing import Any

BUNDLE = Path(__file__).parent / "static" / "explorer.js"


def compress(data: bytes) -> bytes:
    return gzip.compress(data, compresslevel=6, mtime=0)


def encode(document: Any) -> bytes:
    """Gzipped JSON. A report repeats itself so much that this is a twentieth of its size."""
    return compress(json.dumps(document, separators=(",", ":")).encode())
