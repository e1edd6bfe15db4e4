import os

import pytest


@pytest.fixture(autouse=True, scope="session")
def trt():
    if os.environ.get("CI"):
        return __import__("tensorrt_rtx")
    return pytest.importorskip("tensorrt_rtx", reason="it has wheels for x86-64 only")
