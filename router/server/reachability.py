"""Warn at start-up of endpoints that accept no connection. The router serves anyway, as they may come up
later."""

import asyncio
import os
from urllib.parse import urlsplit

from router.protocols.access import Access
from router.proxy.monitoring.notices import Notices
from router.proxy.worker_config import endpoints_called
from router.settings.settings import Settings


async def warn_of_unreachable(settings: Settings) -> None:
    await asyncio.gather(*(_try_connecting(settings, name) for name in endpoints_called(settings)))


async def _try_connecting(settings: Settings, name: str) -> None:
    endpoint = settings.endpoints[name]
    url = urlsplit(Access(settings, name).proxy or endpoint.base_url or "")
    port = url.port or (443 if url.scheme == "https" else 80)
    try:
        async with asyncio.timeout(endpoint.connect_timeout_s):
            _, writer = await asyncio.open_connection(url.hostname, port)
    except (OSError, UnicodeError) as error:
        code = getattr(error, "errno", None) or 0
        why = (
            "no answer"
            if isinstance(error, TimeoutError)
            else os.strerror(code)
            if code > 0
            else "unknown host"
        )
        Notices().unreachable(name, f"{url.hostname}:{port}: {why.lower()}")
    else:
        writer.close()
