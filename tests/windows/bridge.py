"""Lets Windows programs under Wine use the LibreOffice of the Linux side. It prints its port and a key.

Each connection sends one line: the key, `soffice` or `worker`, and the arguments. It is then joined to that program.
"""

import json
import re
import secrets
import shutil
import socketserver
import subprocess
import sys
from pathlib import Path

KEY = secrets.token_hex(16)
PROGRAMS = {
    "soffice": [shutil.which("soffice")],
    "worker": [sys.executable, str(Path(__file__).parents[1] / "excel" / "uno_worker.py"), shutil.which("soffice")],
}


def as_linux_path(text):
    return re.sub(r"(?i)^z:|(?<=file://)/z(:|%3A)", "", text).replace("\\", "/")


class Connection(socketserver.StreamRequestHandler):
    rbufsize = 0
    disable_nagle_algorithm = True

    def handle(self):
        key, program, *arguments = json.loads(self.rfile.readline())
        if secrets.compare_digest(key, KEY):
            subprocess.run(
                [*PROGRAMS[program], *map(as_linux_path, arguments)], stdin=self.request, stdout=self.request
            )


if __name__ == "__main__":
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Connection) as server:
        sys.stdout.write(f"{server.server_address[1]}:{KEY}\n")
        sys.stdout.flush()
        server.serve_forever()
