"""A real `diploid serve`, and a client for it."""

import json
import os
import re
import subprocess
import sys

import httpx

from .scripted import eventually

KEY = "the-key-of-the-tests"


def client_for(status, key=KEY):
    url = re.findall(r"listening on (http://[\d.:]+)", status)[-1]
    return httpx.Client(base_url=url, headers={"X-API-Key": key}, timeout=120, trust_env=False)


def events(response):
    """Server-sent events, as (name, data)."""
    name = ""
    for line in response.iter_lines():
        if line.startswith("event: "):
            name = line[7:]
        elif line.startswith("data: "):
            yield name, json.loads(line[6:])


class Service:
    def __init__(self, log, *arguments):
        self.log = log
        with log.open("w") as output:
            command = [sys.executable, "-m", "diploid_kernel", "serve", *arguments]
            self.process = subprocess.Popen(command, stderr=output, env={**os.environ, "DIPLOID_API_KEY": KEY})

    def ready(self, times=1):
        eventually(lambda: self.log.read_text().count("Ready.") >= times or self.process.poll() is not None, 60)
        assert self.process.poll() is None, self.log.read_text()
        return self

    @property
    def client(self):
        return client_for(self.log.read_text())

    def stop(self):
        self.process.kill()
        self.process.wait()
