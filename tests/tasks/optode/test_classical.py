import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oxycline.tasks.optode import classical
from oxycline.tasks.optode.stern_volmer import quench, unquench


@given(st.floats(0, 2.5), st.floats(0.5, 50), st.floats(0.4, 1), st.floats(0.02, 1))
def test_the_two_site_law_is_inverted(oxygen, k, share, second):
    ratio = quench(np.array([oxygen]), k, share, second)
    assert unquench(ratio, k, share, second) == pytest.approx(oxygen, abs=1e-6)


def test_each_pixel_gets_its_own_constants():
    oxygen, rng = np.repeat([0, 0.25, 0.5, 1], 200), np.random.default_rng(0)
    red = np.array([200, 100, 20]) / (1 + np.array([3, 8, 0]) * oxygen[:, None]) + rng.normal(size=(800, 3))
    fits = classical.fit(red, oxygen, two_site=False)
    assert fits.i0 == pytest.approx([200, 100, 20], rel=0.02)
    assert fits.k_sv[:2] == pytest.approx([3, 8], rel=0.04)
    assert fits.r2 == pytest.approx([1, 1, 0], abs=0.01)
    assert fits.dynamic_range == pytest.approx([150, 88.9, 0], abs=0.6)
    assert fits.detection_limit[:2] == pytest.approx([3 / 600, 3 / 800], rel=0.2)


def test_the_best_calibration_avoids_pixels_that_wander():
    rng = np.random.default_rng(0)
    oxygen = rng.uniform(0, 1, 100)
    red = 200 * quench(oxygen, 6, 0.8, 0.1)[:, None] + rng.normal(size=(100, 300))
    red[:, 150:] *= rng.uniform(0.3, 1, (100, 1))
    best = classical.calibrate(red, oxygen)[classical.BEST]
    assert best["family"] == "best-pixels-two-site"
    assert classical.estimate(best, red) == pytest.approx(oxygen, abs=0.03)
