"""Starts `landql explore`, and makes the calls that its page makes."""

import json
import signal
import subprocess
import time
import urllib.error
import urllib.request

import numpy as np
from command import Shell

# A proxy in the environment must not get requests for this machine.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def until(condition):
    deadline = time.monotonic() + 60
    while not (outcome := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return outcome


class Refused(Exception):
    """A call's failure, with its status and what the page is told."""

    def __init__(self, status, body):
        super().__init__(f"{status}: {body}")
        self.status = status
        self.details = json.loads(body) if status == 400 else None


class Explorer:
    def __init__(self, database, *arguments, env=None):
        self.command = [Shell.command, "explore", database, "--no-open", *arguments]
        self.env = env

    def __enter__(self):
        self.process = subprocess.Popen(
            self.command, stdout=subprocess.PIPE, text=True, env=self.env
        )
        self.url = self.process.stdout.readline().strip()
        assert self.url.startswith("http://127.0.0.1:")
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.communicate(timeout=30)
        finally:
            self.process.kill()

    def post(self, name, /, **arguments):
        request = urllib.request.Request(f"{self.url}api/{name}", json.dumps(arguments).encode())
        if name != "progress" and "job" in arguments:
            request.add_header("landql-job", arguments["job"])
        try:
            with OPENER.open(request, timeout=120) as response:
                return response.read()
        except urllib.error.HTTPError as error:
            raise Refused(error.code, error.read().decode()) from None

    def call(self, name, /, **arguments):
        return json.loads(self.post(name, **arguments))

    def tile(self, layer, band, z, x, y):
        """The 256 by 256 floats of a tile of the layer with an id, or None if it has no site."""
        words = self.post("tiles", layer=layer, band=band, tiles=[[z, x, y]])
        return np.frombuffer(words, "<f4", offset=4).reshape(256, 256) if words[0] else None
