import pytest

from deploy.kafka.broker import Broker


@pytest.fixture(params=["local", pytest.param("kafka", marks=pytest.mark.kafka)])
def own_broker(request, tmp_path):
    """A broker that the test may stop, or None for the local log."""
    if request.param == "local":
        yield None
        return
    request.getfixturevalue("java")
    broker = Broker(tmp_path / "kafka")
    broker.start()
    yield broker
    broker.stop(kill=True)
