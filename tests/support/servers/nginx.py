"""nginx with the config that Breakeven ships, on other ports."""

import socket
import subprocess
from contextlib import contextmanager

from tests.support.cli import free_port, wait_until
from tests.support.outside import REPOSITORY, program

MAIN_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    add_header x-test-upstream $upstream_addr;
    include site.conf;
}
"""


@contextmanager
def load_balancer(folder, router_ports):
    """Gives its URL. A reply's `x-test-upstream` ends with the address of the router that gave it."""
    port, site = free_port(), (REPOSITORY / "configs" / "nginx.conf").read_text()
    for shipped, ours in zip((8400, 8401, 8402), (port, *router_ports), strict=True):
        site = site.replace(f":{shipped}", f":{ours}")
    folder.mkdir()
    (folder / "site.conf").write_text(site)
    (folder / "nginx.conf").write_text(MAIN_CONFIG)
    command = [program("nginx"), "-p", folder, "-c", folder / "nginx.conf", "-e", folder / "error.log"]

    def is_listening():
        assert process.poll() is None, (folder / "error.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command) as process:
        try:
            wait_until(is_listening)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()
