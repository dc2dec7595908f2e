"""A real S3 server, SeaweedFS, on loopback."""

import os
import random
import subprocess

from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.support.cli import is_free, wait_until
from tests.support.outside import program

KEYS = {"AWS_ACCESS_KEY_ID": "test-key", "AWS_SECRET_ACCESS_KEY": "test-secret"}
BUCKET = "ledgers"


class SeaweedFs:
    def __init__(self, folder):
        self._weed, self._folder = program("weed"), folder
        self._ports = _port_pairs(4)
        self.endpoint = f"http://127.0.0.1:{self._ports[3]}"

    def config(self, prefix, **storage):
        return {"ledger": f"s3://{BUCKET}/{prefix}", "storage": {"s3_endpoint": self.endpoint, **storage}}

    def client(self):
        return S3Store(
            BUCKET,
            endpoint=self.endpoint,
            access_key_id=KEYS["AWS_ACCESS_KEY_ID"],
            secret_access_key=KEYS["AWS_SECRET_ACCESS_KEY"],
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )

    def start(self):
        master, volume, filer, s3 = self._ports
        options = (
            "-ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none "
            f"-master.port={master} -volume.port={volume} -filer.port={filer} -s3 -s3.port={s3} "
            "-s3.port.iceberg=0 -master.volumeSizeLimitMB=64 -volume.max=50 -volume.preStopSeconds=0"
        )
        with (self._folder / "weed.log").open("ab") as log:
            self._process = subprocess.Popen(
                [self._weed, "server", f"-dir={self._folder}", *options.split()],
                cwd=self._folder,
                env=os.environ | KEYS,
                stdout=log,
                stderr=log,
            )
        # The first upload makes the bucket, and the second waits until the server has really settled.
        for _ in range(2):
            wait_until(self._takes_an_upload, timeout_s=120)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _takes_an_upload(self):
        assert self._process.poll() is None, (self._folder / "weed.log").read_text()[-2000:]
        try:
            return self.client().put("ready", b"x" * 4096)
        except (BaseError, FileNotFoundError):
            return False

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()


def _port_pairs(count):
    """SeaweedFS also binds each port plus 10,000. All lie below the kernel's range for clients."""
    ports = (
        port for port in random.sample(range(12_000, 22_000), 200) if is_free(port) and is_free(port + 10_000)
    )
    return [next(ports) for _ in range(count)]
