"""With this folder on PYTHONPATH, no Python process can reach past loopback. Each try is noted in $REFUSED_HOSTS."""

import os
import socket
import sys
from pathlib import Path

_OWN = (None, "", "localhost", "::1", "::", "0.0.0.0", socket.gethostname())


def _refuse_other_hosts(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in _OWN and not str(host).startswith("127."):
        with Path(os.environ["REFUSED_HOSTS"]).open("a") as log:
            log.write(f"{host}\n")
        raise ConnectionRefusedError(f"Tests talk only to loopback, and not to {host}.")


if "REFUSED_HOSTS" in os.environ:
    sys.addaudithook(_refuse_other_hosts)
