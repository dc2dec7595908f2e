"""A ledger in an S3 bucket: `format.json` and `segments/`. Objects are put once and never changed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from models.errors import BreakevenError, InputError
from router.ledger.storage.location import FORMAT_CONTENT, FORMAT_FILE, Location, check_format
from router.ledger.storage.segments import PLACEHOLDER, SEGMENT_NAME

_SEGMENTS = "segments/"
_WRONG_KEYS = (
    "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and that they may list, get, put and delete there."
)
_EXPIRED = "The temporary credentials have expired. Renew them and AWS_SESSION_TOKEN, then restart."
_WRONG_REGION = "The bucket is in another region. Correct `s3_region` under [storage]."
# S3 sends several of these with status 400 or 301, or inside a 200, so the status does not tell the cause.
_REFUSALS = {
    "AccessDenied": "The keys lack a permission. Allow them to list, get, put and delete under that prefix.",
    "AllAccessDisabled": "All access to the bucket has been switched off. Ask its owner.",
    "ExpiredToken": _EXPIRED,
    "TokenRefreshRequired": _EXPIRED,
    "InvalidToken": "The session token is not valid. Correct or unset AWS_SESSION_TOKEN.",
    "InvalidAccessKeyId": _WRONG_KEYS,
    "SignatureDoesNotMatch": _WRONG_KEYS,
    "RequestTimeTooSkewed": "This machine's clock is too far from the store's. Set the clock, with NTP.",
    "AuthorizationHeaderMalformed": _WRONG_REGION,
    "PermanentRedirect": _WRONG_REGION,
    "IllegalLocationConstraintException": _WRONG_REGION,
    "InvalidBucketName": "That is not a valid name for a bucket. Correct `ledger`.",
}


class StoreUnreachableError(BreakevenError):
    """The store did not answer. Writers keep their rows for later, and readers use their mirror."""


class Store:
    def __init__(self, location: Location, *, patience_s: float = 20) -> None:
        try:
            from obstore.store import S3Store
        except ImportError:
            raise InputError(
                f"The ledger at {location} needs the extra `s3`. Install Breakeven again with it: "
                "`pip install '.[s3]'` in its source folder."
            ) from None
        self._url = str(location.url)
        bucket, _, prefix = self._url.removeprefix("s3://").partition("/")
        options: Any = location.store_options
        with self._explained():
            self._client = S3Store(
                bucket,
                prefix=prefix or None,
                config=options,
                client_options={
                    "allow_http": options.get("endpoint", "").startswith("http://"),
                    "connect_timeout": timedelta(seconds=3),
                    "read_timeout": timedelta(seconds=patience_s),
                    "timeout": timedelta(minutes=10),
                },
                retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=patience_s / 2)},
            )

    def exists(self) -> bool:
        """Tell whether the store holds a ledger. Raises for one that this version must not touch."""
        try:
            with self._explained():
                content = bytes(self._client.get(FORMAT_FILE).bytes())
        except FileNotFoundError:
            return False
        check_format(content, f"{self._url}/{FORMAT_FILE}")
        return True

    def create(self) -> None:
        if not self.exists():
            with self._explained(missing_is_error=True):
                self._client.put(FORMAT_FILE, FORMAT_CONTENT)

    def sizes(self) -> dict[str, int]:
        """Return every segment's size in bytes, by name."""
        with self._explained(missing_is_error=True):
            objects = self._client.list(_SEGMENTS).collect()
        sizes = {each["path"].removeprefix(_SEGMENTS): each["size"] for each in objects}
        return {
            name: size
            for name, size in sizes.items()
            if SEGMENT_NAME.fullmatch(name) and not name.endswith(PLACEHOLDER)
        }

    def upload(self, name: str, path: Path) -> None:
        with path.open("rb") as file, self._explained(missing_is_error=True):
            self._client.put(_SEGMENTS + name, file, max_concurrency=2)

    def download(self, name: str, path: Path) -> None:
        """Download a segment. Raises FileNotFoundError if it has just been compacted or pruned."""
        with path.open("wb") as file, self._explained():
            for chunk in self._client.get(_SEGMENTS + name).stream():
                file.write(chunk)

    def delete(self, names: Sequence[str]) -> None:
        if names:
            with self._explained(missing_is_error=True):
                self._client.delete([_SEGMENTS + name for name in names])

    @contextmanager
    def _explained(self, *, missing_is_error: bool = False) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except FileNotFoundError as error:
            if missing_is_error:
                raise self._error_for(str(error)) from None
            raise
        except (BaseError, PermissionError) as error:
            raise self._error_for(str(error)) from None

    def _error_for(self, message: str) -> BreakevenError:
        # The store's own message is long, and on a refusal it repeats the key's name and the signature.
        code = re.search(r"<Code>(\w+)</Code>", message) or re.search(r"\(code: (\w+)\)", message)
        status = re.search(r"status code: (\d{3})", message)
        cause = code[1] if code else f"HTTP {status[1]}" if status else ""
        if cause == "NoSuchBucket":
            return InputError(f"The bucket of {self._url} does not exist. Create it, or correct `ledger`.")
        if cause in _REFUSALS or (status and status[1] in ("401", "403")):
            remedy = _REFUSALS.get(cause, _WRONG_KEYS)
            return InputError(f"The store refused access to {self._url} ({cause}). {remedy}")
        cause = cause or message.splitlines()[0].rpartition(" - ")[2]
        return StoreUnreachableError(
            f"The store of {self._url} cannot be reached ({cause}). "
            "Check that it is up, and `s3_endpoint` and `s3_region` under [storage]."
        )
