"""Takes the README's screenshot: the float16 MiniLM in JupyterLab, with its softmax line selected."""

import sys
import tempfile
from pathlib import Path

from browser import chromium, jupyter_lab, open_tab, selected_nodes, source_line
from support import ROOT

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, jupyter_lab(Path(folder)) as lab, chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 950}, device_scale_factor=1.5)
        lab.run_notebook(page, ROOT / "notebooks" / "minilm.ipynb")
        lab.wait_until_done(page)
        explorer = page.locator(".tripscope")
        open_tab(explorer, "engine")
        source_line(explorer, "tp.softmax").click()
        selected_nodes(explorer).first.wait_for()
        page.mouse.move(0, 0)
        explorer.screenshot(path=sys.argv[1])
