"""`helm test`: the sites are valid, every service named gets ready, and the API wants the reader's token."""

import os
import sys
from pathlib import Path

import httpx
import tenacity
import yaml
from pydantic import ValidationError

from oxycline.errors import explain
from oxycline.settings.root import Settings


@tenacity.retry(wait=tenacity.wait_fixed(2), stop=tenacity.stop_after_delay(240), reraise=True)
def wait_until_ready(url: str) -> None:
    answer = httpx.get(f"{url}/readyz")
    assert answer.is_success, f"{url} is not ready: {answer.text}"


# Running services only log a faulty site and keep the old ones, so they would still look ready.
try:
    Settings(sites=yaml.safe_load(Path("/etc/oxycline/oxycline.yaml").read_bytes()).get("sites", {}))
except ValidationError as error:
    sys.exit(f"settings: {explain(error)}")

urls = dict(argument.split("=") for argument in sys.argv[1:])
for name, url in urls.items():
    wait_until_ready(url)
    print(name, "is ready", flush=True)
if "api" in urls:
    sites = f"{urls['api']}/v1/sites"
    assert httpx.get(sites).status_code == 401, "the API answers without a token"
    httpx.get(sites, headers={"Authorization": f"Bearer {os.environ['READER_TOKEN']}"}).raise_for_status()
    print("api takes the reader's token")
