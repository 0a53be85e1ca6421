"""From launch to the drawn page for an ONNX model, beside Netron, which draws the file and builds nothing.

Usage: python benchmarks/onnx_page.py [MODEL.onnx]. The default is all-MiniLM-L6-v2, from Hugging Face.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from huggingface_hub import hf_hub_download

from measuring import medians, report

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browser import chromium

ELSEWHERE = re.compile(r"https?://(?!127\.0\.0\.1[:/])")
SERVE = "import netron, sys; netron.start(sys.argv[1], ('127.0.0.1', int(sys.argv[2])), False); print(); netron.wait()"
WATCH = """(async () => {
  const root = () => document.querySelector(".tripscope")?.shadowRoot ?? document;
  while (!root().querySelector("SELECTOR")) await new Promise(requestAnimationFrame);
  setTimeout(() => console.log("drawn"));  // after the paint
})()"""


def draw(browser, url, selector):
    """Netron would ask two sites about its user, so nothing may leave this machine."""
    with browser.new_context(viewport={"width": 1300, "height": 950}) as context:
        context.route(ELSEWHERE, lambda route: route.abort())
        context.add_cookies([{"name": "consent", "value": "1", "url": "http://127.0.0.1"}])
        page = context.new_page()
        page.add_init_script(WATCH.replace("SELECTOR", selector))
        with page.expect_console_message(lambda message: message.text == "drawn", timeout=120_000):
            page.goto(url, wait_until="commit")


def with_netron(browser, model):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-u", "-c", SERVE, model, str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout.readline(), "Netron did not start: pip install netron"
            draw(browser, f"http://127.0.0.1:{port}/", "body.default #canvas .node")
        finally:
            server.kill()


def with_tripscope(browser, model):
    """The command's exit status is 0 only if the engine was built."""
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "page.html")
        subprocess.run([sys.executable, "-m", "tripscope", model, "-o", page], check=True, stdout=subprocess.DEVNULL)
        draw(browser, page.as_uri(), ".canvas .box")


def main():
    model = sys.argv[1] if sys.argv[1:] else hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        model = shutil.copy(model, Path(folder, "model.onnx"))  # Netron does not follow the cache's links
        # A first round leaves both with compiled bytecode, as an installed package has.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=folder)
        both = lambda: with_tripscope(browser, model), lambda: with_netron(browser, model)
        medians(*both, repeats=1)
        ours, theirs = medians(*both)
    report("ONNX file to drawn page, over Netron", ours / theirs, 1.5, f"{ours:.2f} s with the engine; {theirs:.2f} s")


if __name__ == "__main__":
    main()
