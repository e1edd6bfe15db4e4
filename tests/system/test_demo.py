import re

from tests.support.system import oxycline


def test_the_demo_shows_forecasts_that_beat_persistence():
    shown = " ".join(oxycline("demo", "--once").stdout.split())
    model, persistence = map(float, re.search(r"model ([\d.]+), persistence ([\d.]+)", shown).groups())
    assert model < persistence
