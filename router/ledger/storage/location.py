"""Where a ledger lives, and what its folder holds.

format.json                          the format's version
ledger.duckdb                        views over the segments, for any DuckDB client
journals/TABLE/BATCH.ndjson          rows as they are written
segments/TABLE/date=DAY/*.parquet    sealed rows; for an s3:// ledger, the mirror of the store
outbox/TABLE/date=DAY/*.parquet      for an s3:// ledger, sealed rows that wait to be uploaded
cache/, scratch/                     what can be rebuilt, and each process's working files
"""

import errno
import hashlib
import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from models.errors import InputError
from router.files.disk import make_private_folder, write_once

if TYPE_CHECKING:
    from router.settings.settings import Settings

FORMAT = 1
FORMAT_FILE = "format.json"
FORMAT_CONTENT = json.dumps({"format": FORMAT}).encode() + b"\n"

_URL = re.compile(r"s3://[A-Za-z0-9][\w.-]*(/(?!\.\.?(/|$))[^/\x00-\x1f]+)*")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_STORE_VARIABLES = {
    "access_key_id": "AWS_ACCESS_KEY_ID",
    "secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "session_token": "AWS_SESSION_TOKEN",
    "endpoint": "AWS_ENDPOINT_URL",
    "region": "AWS_REGION",
}


class Location(Struct, frozen=True):
    """A ledger's folder and store. It holds plain values, so that it can be sent to a child process."""

    path: str
    url: str | None = None
    store_options: dict[str, str] = {}

    def __repr__(self) -> str:
        # The store's options hold its keys.
        return self.url or self.path

    @property
    def folder(self) -> Path:
        return Path(self.path)

    @property
    def journals(self) -> Path:
        return self.folder / "journals"

    @property
    def segments(self) -> Path:
        return self.folder / "segments"

    @property
    def outbox(self) -> Path:
        return self.folder / "outbox"

    @property
    def cache(self) -> Path:
        return self.folder / "cache"

    @property
    def scratch(self) -> Path:
        return self.folder / "scratch"

    def exists(self) -> bool:
        """Tell whether there is a ledger here. Raises for one that this version must not touch."""
        marker = self.folder / FORMAT_FILE
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(
                f"{self.path} is a file, but a ledger is a folder. Change `ledger` in the config."
            )
        # Look for these before the marker: a ledger that another process is creating gets its marker first.
        taken = [folder.name for folder in (self.cache, self.scratch) if folder.exists()]
        if not marker.exists():
            if taken:
                raise InputError(
                    f"{self.path} is not a ledger, and a ledger there would empty its {taken[0]}/. "
                    "Set `ledger` in the config to a folder of its own."
                )
            return False
        check_format(marker.read_bytes(), str(marker))
        return True

    def is_ours(self) -> bool:
        """Tell whether this user owns the ledger. Its owner could not read files made by another, even
        root."""
        return (self.folder / FORMAT_FILE).stat().st_uid == os.geteuid()

    def create(self) -> None:
        """Make sure that there is a ledger, and that this process may change it."""
        if self.exists():
            if not self.is_ours():
                raise InputError(
                    f"The ledger at {self.path} belongs to another user, who could not read what you wrote. "
                    "Run this as its owner (`sudo -u OWNER`), or take it over with `chown -R`."
                )
            return
        try:
            write_once(make_private_folder(self.folder) / FORMAT_FILE, FORMAT_CONTENT)
        except OSError as error:
            raise (DiskFullError if error.errno in _NO_ROOM else InputError)(
                f"The ledger cannot be made at {self.path}: {error.strerror}. "
                "Set `ledger` in the config to a folder that you can write to."
            ) from None

    def prepare_to_read(self) -> None:
        if self.url:
            self.create()
        elif not self.exists():
            raise self.empty_error("There is no ledger at {} yet.")

    def empty_error(self, finding: str = "The ledger at {} is empty.") -> "EmptyLedgerError":
        return EmptyLedgerError(
            f"{finding.format(self)} Send traffic through `breakeven serve`, run `breakeven replay FILE`, "
            "or check `ledger` in the config."
        )


class EmptyLedgerError(InputError):
    """Nothing has been written yet. The dashboard waits for rows, and a command ends."""


class DiskFullError(InputError):
    """There is no room to start a ledger. A router serves anyway, and starts it once there is."""


def locate(settings: "Settings") -> Location:
    """Find the ledger that the settings name, with the keys of its store."""
    if isinstance(settings.ledger, Path):
        return Location(str(settings.ledger.absolute()))
    storage, url = settings.storage, settings.ledger.rstrip("/")
    if not _URL.fullmatch(url):
        raise InputError(
            f'{settings.path}: ledger = "{settings.ledger}" is malformed. Write "s3://bucket/prefix".'
        )
    options = {key: settings.secret(variable) for key, variable in _STORE_VARIABLES.items()}
    options["endpoint"] = storage.s3_endpoint or options["endpoint"]
    options["region"] = storage.s3_region or options["region"]
    if not (storage.s3_machine_role or (options["access_key_id"] and options["secret_access_key"])):
        raise InputError(
            f"The ledger at {url} needs keys. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the "
            "environment or in .env, or on AWS set `s3_machine_role = true` under [storage]."
        )
    # Each store has its own folder, or one ledger's rows would be uploaded to another.
    name = f"s3-{hashlib.sha256(url.encode()).hexdigest()[:12]}"
    folder = (storage.local_folder or settings.folder / ".breakeven") / name
    return Location(str(folder.absolute()), url, {key: value for key, value in options.items() if value})


def check_format(content: bytes, place: str) -> None:
    try:
        version = json.loads(content)["format"]
    except (ValueError, TypeError, KeyError, RecursionError):
        version = None
    if type(version) is not int or version < 1:
        raise InputError(
            f"{place} does not state a ledger format. Restore it from a backup; "
            f"for a ledger that this version wrote, it holds {FORMAT_CONTENT.decode().strip()}."
        )
    if version > FORMAT:
        raise InputError(
            f"{place}: a newer Breakeven wrote this ledger (format {version}; this version reads "
            f"format {FORMAT}). Nothing was changed. Upgrade Breakeven, or set `ledger` to another place."
        )
