"""`helm test`: the settings are valid, every service named gets ready, and the API wants the reader's token."""

import sys
from pathlib import Path

import httpx
import tenacity

from oxycline.errors import UserError
from oxycline.settings.load import load


@tenacity.retry(wait=tenacity.wait_fixed(2), stop=tenacity.stop_after_delay(240), reraise=True)
def wait_until_ready(url: str) -> None:
    answer = httpx.get(f"{url}/readyz")
    assert answer.is_success, f"{url} is not ready: {answer.text}"


# Running services only log a faulty site and keep the old ones, so they would still look ready.
try:
    token = load(Path("/etc/oxycline/oxycline.yaml")).http.reader_token.get_secret_value()
except UserError as error:
    sys.exit(str(error))

urls = dict(argument.split("=") for argument in sys.argv[1:])
for name, url in urls.items():
    wait_until_ready(url)
    print(name, "is ready", flush=True)
if "api" in urls:
    sites = f"{urls['api']}/v1/sites"
    assert httpx.get(sites).status_code == 401, "the API answers without a token"
    httpx.get(sites, headers={"Authorization": f"Bearer {token}"}).raise_for_status()
    print("api takes the reader's token")
