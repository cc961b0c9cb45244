import os
import signal
import threading

import pytest
from command import Shell
from rasters import Db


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
