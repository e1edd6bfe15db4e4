import os
import shutil
import subprocess
import time
from contextlib import suppress

import httpx
import pytest

from deploy.kafka.broker import free_port
from tests.support.system import PATIENCE_S


@pytest.fixture
def minio(tmp_path, monkeypatch):
    """Settings for an archive on a real MinIO, on loopback."""
    if not shutil.which("minio"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs minio on PATH (conda-forge's minio-server)")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    address, user, password = f"127.0.0.1:{free_port()}", "oxycline", "a-password-for-tests"
    (tmp_path / "minio" / "farm").mkdir(parents=True)
    env = {"MINIO_ROOT_USER": user, "MINIO_ROOT_PASSWORD": password, "MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    command = [
        "minio",
        "server",
        tmp_path / "minio",
        "--address",
        address,
        "--quiet",
        "--certs-dir",
        tmp_path / "certs",
    ]
    with subprocess.Popen(command, env=os.environ | env) as server:
        try:
            deadline = time.monotonic() + PATIENCE_S
            while not _ready(address):
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.1)
            yield {
                "url": "s3://farm/archive",
                "endpoint": f"http://{address}",
                "access_key": user,
                "secret_key": password,
            }
        finally:
            server.kill()


def _ready(address):
    with suppress(httpx.TransportError):
        return httpx.get(f"http://{address}/minio/health/cluster", verify=False).status_code == 200
