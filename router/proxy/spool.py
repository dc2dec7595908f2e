"""Find the model that a request of any size names, when that decides where the request may be sent."""

import asyncio
import mmap
from collections.abc import AsyncIterator
from tempfile import SpooledTemporaryFile

import msgspec

from router.protocols.documents import as_text
from router.protocols.refusal import RefusalError

IN_MEMORY_BYTES = 2**20
MAX_JSON_MIB = 512
"""This is far more than providers take in a JSON request. Uploads of files have no limit."""
_PIECE_BYTES = 2**18


class _Named(msgspec.Struct):
    model: object = None


class Spool(SpooledTemporaryFile[bytes]):
    """A body held in memory or, if it is large, in a file with no name. SDKs put the model at its end."""

    def __init__(self) -> None:
        super().__init__(IN_MEMORY_BYTES)

    async def fill(self, pieces: AsyncIterator[bytes]) -> str | None:
        """Take in the whole body, and return the model that it names."""
        try:
            async for piece in pieces:
                self.write(piece)
                check_size(self.tell())
            if self.tell() <= IN_MEMORY_BYTES:
                self.seek(0)
                return _model_in(self.read())
            self.flush()
            with mmap.mmap(self.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
                return await asyncio.to_thread(_model_in, mapped)
        except OSError as error:
            message = (
                f"a large body cannot be held ({error.strerror}). Free some space in the router's TMPDIR."
            )
            raise RefusalError(503, "no_space", message) from None

    async def pieces(self) -> AsyncIterator[bytes]:
        self.seek(0)
        while piece := self.read(_PIECE_BYTES):
            yield piece


def check_size(size_bytes: int) -> None:
    if size_bytes > MAX_JSON_MIB * 2**20:
        raise RefusalError(
            413, "request_too_large", f"the body is over the limit of {MAX_JSON_MIB} MiB. Send less."
        )


def _model_in(body: bytes | mmap.mmap) -> str | None:
    try:
        return as_text(msgspec.json.decode(body, type=_Named).model) or None
    except (ValueError, RecursionError):
        return None
