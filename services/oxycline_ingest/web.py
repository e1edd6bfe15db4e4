"""A bounded GET, whose errors never show the URL: it may hold a key."""

import logging
import ssl
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import httpx

from oxycline.errors import Unavailable, UserError

MAX_BYTES = 64 * 2**20

# At "info" it logs every URL whole.
logging.getLogger("httpx").setLevel(logging.WARNING)


class Reply(NamedTuple):
    status: int
    headers: httpx.Headers
    body: bytes

    def checked(self, advice: str) -> bytes:
        """`advice` says what to do about a refusal."""
        if self.status == 200:
            return self.body
        answer = f"the server answered {self.status}: {' '.join(self.body[:300].decode(errors='replace').split())}"
        if self.status in (408, 429) or self.status >= 500:
            raise Unavailable(answer)
        raise UserError(f"{advice} ({answer})")


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def get(url: str, headers: Mapping[str, str] | None = None) -> Reply:
    body = bytearray()
    with httpx.stream("GET", url, headers=headers, timeout=60, follow_redirects=True, verify=_certificates()) as reply:
        for piece in reply.iter_bytes():
            body += piece
            if len(body) > MAX_BYTES:
                raise UserError(f"the answer is larger than {MAX_BYTES >> 20} MiB; ask for fewer stations or columns")
    return Reply(reply.status_code, reply.headers, bytes(body))
