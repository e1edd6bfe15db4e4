"""Send readings to a running system's gateway."""

from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import quote

import httpx
import numpy as np
import tenacity

from oxycline.errors import Unavailable, UserError
from oxycline.messages import observations
from oxycline.readings import Readings, merge, split
from oxycline.times import HOUR

REQUEST_BYTES = 2**21


def in_time_order(blocks: list[Readings]) -> list[Readings]:
    """One site's blocks, cut so that no source runs ahead of another."""
    if len(blocks := merge(blocks)) > 1:
        hours = [(-(-block.rows["time"] // HOUR), block) for block in blocks]
        cuts = [replace(b, rows=rows) for h, b in hours for rows in np.split(b.rows, np.flatnonzero(np.diff(h)) + 1)]
        blocks = sorted((cut for cut in cuts if len(cut.rows)), key=lambda cut: cut.rows["time"][0])
    return [piece for block in blocks for piece in split(block, observations.BLOCK_ROWS)]


def _bodies(blocks: list[Readings]) -> Iterator[bytes]:
    body = bytearray()
    for block in blocks:
        body += observations.encode(block) + b"\n"
        if len(body) >= REQUEST_BYTES:
            yield bytes(body)
            body.clear()
    if body:
        yield bytes(body)


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(Unavailable),
    wait=tenacity.wait_exponential(0.5),
    stop=tenacity.stop_after_attempt(5),
    reraise=True,
)
def _post(client: httpx.Client, site: str, body: bytes) -> int:
    try:
        answer = client.post(f"/v1/sites/{quote(site)}/readings", content=body)
    except httpx.TransportError as error:
        raise Unavailable(
            f"no answer from {client.base_url}: is `oxycline run` up, and --url right? ({error})"
        ) from error
    if answer.status_code == 503:
        raise Unavailable(answer.text)
    if answer.is_error or answer.json()["rejected"]:
        raise UserError(f"the gateway answered {answer.status_code} for the site {site!r}: {answer.text}")
    return answer.json()["accepted"]


def send(blocks: list[Readings], url: str, token: str | None = None) -> int:
    """Returns the number of readings stored. Sending again is harmless."""
    headers = {"Content-Type": "application/x-ndjson"} | ({"Authorization": f"Bearer {token}"} if token else {})
    with httpx.Client(base_url=url, headers=headers, timeout=60) as client:
        return sum(
            _post(client, site, body)
            for site in dict.fromkeys(block.site for block in blocks)
            for body in _bodies(in_time_order([block for block in blocks if block.site == site]))
        )
