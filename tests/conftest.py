import os
import shutil

import pytest

import tripscope
from tripscope_core.cuda import gpu

os.environ["TRIPSCOPE_CACHE_MB"] = "0"  # for child processes too. A test that wants a cache asks for `engine_cache`.


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and gpu.missing():
        pytest.skip(f"needs a GPU, but {gpu.missing()}")
    if item.get_closest_marker("browser") and not shutil.which("chromium"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs `chromium` on PATH")


@pytest.fixture
def engine_cache(tmp_path, monkeypatch):
    """The folder of an empty cache."""
    monkeypatch.setenv("TRIPSCOPE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("TRIPSCOPE_CACHE_MB", raising=False)
    return tmp_path / "cache" / "engines"


@pytest.fixture(scope="module")
def browser():
    from browser import chromium

    with chromium() as launched:
        yield launched


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    from browser import jupyter_lab

    with jupyter_lab(tmp_path_factory.mktemp("lab")) as started:
        yield started


@pytest.fixture
def page(browser):
    opened, errors = browser.new_page(viewport={"width": 1300, "height": 950}), []
    opened.on("pageerror", lambda error: errors.append(error.stack or str(error)))
    yield opened
    opened.close()
    assert not [error for error in errors if "blob:" in error or "file:" in error]  # the rest are Jupyter's


@pytest.fixture
def opened(tmp_path):
    """Saves an ONNX model and opens it."""

    def open_model(model, **options):
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        return tripscope.open(tmp_path / "model.onnx", **options)

    return open_model


@pytest.fixture
def imported(tmp_path):
    """Like `opened`, but it gives the ONNX source's own model, with no exploration around it."""
    from tripscope.sources.onnx.model import open_onnx

    def open_model(model, **options):
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        return open_onnx(tmp_path / "model.onnx", **options)

    return open_model


@pytest.fixture
def no_trial(monkeypatch):
    """Spares an ONNX model that is known not to crash the parser the child process that tries it first."""
    monkeypatch.setattr("tripscope.sources.onnx.parsing.try_parser", lambda blueprint: [])
