import numpy as np

from oxycline.times import HOUR, micros
from tests.support.alerts import Pen


def forecast(pen, *chances):
    pen.predict("oxygen-forecast", 6 - 2 * np.array(chances), ahead=True, p_below=chances)


def test_by_default_one_chance_in_ten_warns():
    pen = Pen()
    forecast(pen, 0.09)
    assert pen.story == []
    pen.wait(60)
    forecast(pen, 0.1)
    assert pen.story == ["oxygen-low-forecast raised"]


def test_a_forecast_warns_once_says_when_and_clears():
    pen = Pen(limits={"forecast_chance": 0.5})
    forecast(pen, *[0.1] * 20, 0.9)
    assert pen.story == []
    for _ in range(2):  # issued again under the same id
        forecast(pen, 0.1, 0.2, 0.75, 0.9)
    assert pen.story == ["oxygen-low-forecast raised"]
    assert micros(pen.alerts[0].expected) == pen.now + 3 * HOUR
    assert "3 h after this forecast (90% likely). The forecast reaches 4.2 mg/L" in pen.alerts[0].text
    for chance in (0.3, 0.0, 0.0):
        assert len(pen.story) == 1
        pen.wait(60)
        forecast(pen, chance)
    assert pen.story[1:] == ["oxygen-low-forecast cleared"]


def test_an_uncalibrated_forecast_is_taken_at_its_word_and_lapses():
    pen = Pen()
    pen.predict("oxygen-forecast", [6, 4], ahead=True, p_below=[np.nan, np.nan])
    pen.wait(13 * 60)
    assert pen.story == ["oxygen-low-forecast raised", "oxygen-low-forecast cleared"]


def test_aeration_sets_the_forecast_aside_but_not_the_measurement():
    pen = Pen()
    pen.mark("aeration")
    forecast(pen, 0.9)
    pen.live([4, 4])
    assert pen.story == ["oxygen-low raised"]
    assert pen.alerts[0].text.endswith("Aeration is marked as on.")


def test_the_optode_alarms_like_a_probe_and_cleaning_clears_its_film():
    pen = Pen()
    for _ in range(4):
        pen.wait(10)
        pen.predict("optode", [2], state=["clean the film"])
    pen.wait(1)
    pen.mark("cleaned")
    for _ in range(4):
        pen.wait(10)
        pen.predict("optode", [np.nan], state=["no reading"])
    assert pen.story == ["oxygen-low raised", "film-fouled raised", "film-fouled cleared", "sensor-silent raised"]


def test_drift_must_last_and_recalibrating_clears_it():
    pen = Pen()
    for hour in range(10):
        pen.wait(60)
        pen.predict("oxygen", [8], drift=[-1.5])
        assert len(pen.story) == (hour >= 3) + (hour > 4)
        if hour == 4:
            pen.mark("recalibrated")
    assert pen.story == ["probe-drift raised", "probe-drift cleared"]
    assert pen.alerts[0].severity == "warning"


def test_heat_and_irrigation_are_foreseen():
    pen = Pen(limits={"temperature_above_c": 18, "irrigation": True})
    pen.predict("profile", [17, 19], variable="temperature", ahead=True)
    pen.predict("river", [75], variable="sodium", p_exceed=[0.7])
    pen.predict("river", [500], variable="tds", p_exceed=[0.01])
    assert pen.story == ["heat-forecast raised", "irrigation-estimate raised"]
