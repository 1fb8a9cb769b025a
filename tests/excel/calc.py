"""A LibreOffice of our own, which answers the requests that uno_worker.py has methods for."""

import json
import os
import shutil
import subprocess
import threading
from functools import cache
from pathlib import Path

from tests.windows import soffice

UNDER_WINE = "SHEETEVOLVE_BRIDGE" in os.environ


class CalcRefused(Exception):
    pass


@cache
def python_with_uno():
    beside_office = Path(shutil.which("soffice") or ".").resolve().with_name("python")
    candidates = filter(None, map(shutil.which, ["/usr/bin/python3", str(beside_office)]))
    return next(
        (x for x in candidates if subprocess.run([x, "-c", "import uno"], capture_output=True).returncode == 0), None
    )


def is_available():
    return UNDER_WINE or bool(shutil.which("soffice") and python_with_uno())


def international(separators):
    """As Application.International lists them."""
    return tuple(dict(zip((3, 5, 14, 15), separators)).get(number, 0) for number in range(1, 46))


class Calc:
    def __init__(self, profile):
        self._lock = threading.Lock()
        if UNDER_WINE:
            self._requests = self._replies = soffice.start("worker", profile)
            return
        command = [python_with_uno(), Path(__file__).with_name("uno_worker.py"), shutil.which("soffice"), profile]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._requests, self._replies = self._process.stdin, self._process.stdout

    def __call__(self, name, *arguments):
        with self._lock:
            self._requests.write(json.dumps([name, *arguments]) + "\n")
            self._requests.flush()
            reply = json.loads(self._replies.readline())
        if "error" in reply:
            raise CalcRefused(reply["error"])
        return reply["value"]

    def close(self):
        self._requests.close() if UNDER_WINE else self._process.communicate(timeout=60)
