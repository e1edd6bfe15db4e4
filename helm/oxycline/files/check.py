"""`helm test`: every service named gets ready, and the API takes the reader's token and nothing less."""

import os
import sys

import httpx
import tenacity


@tenacity.retry(wait=tenacity.wait_fixed(2), stop=tenacity.stop_after_delay(240), reraise=True)
def wait_until_ready(url: str) -> None:
    answer = httpx.get(f"{url}/readyz")
    assert answer.is_success, f"{url} is not ready: {answer.text}"


urls = dict(argument.split("=") for argument in sys.argv[1:])
for name, url in urls.items():
    wait_until_ready(url)
    print(name, "is ready", flush=True)
if "api" in urls:
    sites = f"{urls['api']}/v1/sites"
    assert httpx.get(sites).status_code == 401, "the API answers without a token"
    httpx.get(sites, headers={"Authorization": f"Bearer {os.environ['READER_TOKEN']}"}).raise_for_status()
    print("api takes the reader's token")
