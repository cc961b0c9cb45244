import os
import shutil
import signal
import threading

import pytest
from command import Shell
from explorer_page import Tab, make_database
from playwright.sync_api import sync_playwright
from rasters import Db

from explorer import Explorer

CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    return Shell(tmp_path_factory.mktemp("shell"))


@pytest.fixture
def db(tmp_path):
    return Db(tmp_path)


@pytest.fixture
def ctrl_c():
    """Presses Ctrl-C half a second on, from another thread."""
    # A process that was started in the background ignores the signal.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT])
    yield timer.start
    timer.cancel()
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("chromium-browser")
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """An explorer of the database in `explorer_page`."""
    db = make_database(tmp_path_factory.mktemp("served"))
    with Explorer(db.folder / "db") as explorer:
        yield explorer


@pytest.fixture
def tab(browser, served):
    tab = Tab(browser, served.url)
    yield tab
    tab.close()
