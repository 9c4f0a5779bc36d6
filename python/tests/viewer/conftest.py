import runpy
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from hazardctl.cli.entry import main

_QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="session")
def synthetic():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("synthetic_run.py"))))


@pytest.fixture(scope="session")
def markup():
    """It would show as an image, a link or bold type, or run, wherever it was taken for more than text."""
    return """</td></title>"'><img id=made src=x onerror="document.title='ran'"> **go** [left](x) & {1+1} ü"""


@pytest.fixture
def hazardctl(monkeypatch, capsys, tmp_path):
    """Runs a command in this process, in a folder of its own, and gives its status and its output."""
    monkeypatch.chdir(tmp_path)
    for name in ("XDG_STATE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["hazardctl", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return SimpleNamespace(status=ended.value.code or 0, **capsys.readouterr()._asdict())

    return run


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="pip install playwright for the browser tests")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("the browser tests need chromium on PATH")
    with playwright.sync_playwright() as driver:
        # Without a GPU, WebGL needs leave to run in software. The second name stands for a site that rebinds its own.
        flags = [*_QUIET, "--enable-unsafe-swiftshader", "--host-resolver-rules=MAP other.test 127.0.0.1"]
        yield driver.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def tab(browser):
    with browser.new_context(viewport={"width": 800, "height": 500}) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()
