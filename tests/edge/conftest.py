import pytest

from tests.support.nodes import Radio
from tests.support.system import System


@pytest.fixture
async def node(tmp_path):
    """A second machine, beside the centre that `system` is."""
    (tmp_path / "node").mkdir()
    node = System(tmp_path / "node")
    yield node
    await node.close()


@pytest.fixture
async def radio(tmp_path):
    radio = Radio(tmp_path)
    yield radio
    if hasattr(radio, "url"):
        radio.stop()
