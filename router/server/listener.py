"""The socket that clients connect to."""

import errno
import socket

from models.errors import BreakevenError, InputError
from router.settings.server import Server

BACKLOG = 4096


def listen(server: Server) -> socket.socket:
    family = socket.AF_INET6 if ":" in server.host else socket.AF_INET
    try:
        listener = socket.create_server((server.host, server.port), family=family, backlog=BACKLOG)
    except (OSError, TypeError) as error:
        code = getattr(error, "errno", None)
        if code == errno.EADDRINUSE:
            raise BreakevenError(
                f"Port {server.port} on {server.host} is already in use. "
                "Stop the program that has it, or choose another with --port."
            ) from None
        if code == errno.EACCES:
            raise InputError(
                f"This user may not open port {server.port}. Give --port one above 1023."
            ) from None
        raise InputError(
            f"{server.host} is not an address of this machine. Correct --host or server.host."
        ) from None
    return listener


def base_url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/v1"
