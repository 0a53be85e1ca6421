"""The explorer as one HTML file, which needs no server, kernel or network."""

import base64
import html
from collections.abc import Sequence
from typing import Any

from tripscope_widgets.payload import BUNDLE, compress, encode

# Both payloads are base64, so nothing in them can be taken for markup.
_TEMPLATE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>{title} · tripscope</title>
<link rel="icon" href="data:,">
<body style="margin: 0">
<noscript>This page needs JavaScript.</noscript>
<script id="tripscope-reports" type="application/gzip;base64">{reports}</script>
<script id="tripscope-code" type="application/gzip;base64">{code}</script>
<script type="module">
const bytes = (id) => Uint8Array.from(atob(document.getElementById(id).textContent), (c) => c.charCodeAt(0));
const code = new Blob([bytes("tripscope-code")]).stream().pipeThrough(new DecompressionStream("gzip"));
const url = URL.createObjectURL(new Blob([await new Response(code).blob()], {{ type: "text/javascript" }}));
await (await import(url)).mountPage(document.body, bytes("tripscope-reports"));
</script>
</html>
"""


def render_page(reports: Sequence[dict[str, Any]]) -> str:
    return _TEMPLATE.format(
        title=html.escape(", ".join(dict.fromkeys(report["name"] for report in reports))),
        reports=base64.b64encode(encode(reports)).decode(),
        code=base64.b64encode(compress(BUNDLE.read_bytes())).decode(),
    )
