import pytest

from tests.support.nodes import Radio


@pytest.fixture
async def radio(tmp_path):
    radio = Radio(tmp_path)
    yield radio
    if hasattr(radio, "url"):
        radio.stop()
