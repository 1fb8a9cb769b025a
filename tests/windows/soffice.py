"""The Windows end of the bridge. As a script, it stands for the command `soffice`."""

import json
import os
import socket
import sys


def start(program, *arguments):
    """A stream to and from a program on the Linux side."""
    port, key = os.environ["SHEETEVOLVE_BRIDGE"].split(":")
    with socket.create_connection(("127.0.0.1", int(port))) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        stream = connection.makefile("rw", encoding="utf-8", newline="\n")
    stream.write(json.dumps([key, program, *map(str, arguments)]) + "\n")
    stream.flush()
    return stream


if __name__ == "__main__":
    sys.stdout.write(start("soffice", *sys.argv[1:]).read())
