"""How much oxygen water holds."""

import gsw
import numpy as np
from numpy.typing import ArrayLike

MG_PER_UMOL = 0.031_998_8


def saturation_mg_l(temperature: ArrayLike, salinity: ArrayLike) -> np.ndarray:
    """Oxygen in equilibrium with moist air at one atmosphere, from degC and psu (Garcia and Gordon's fit).

    NaN in either gives NaN.
    """
    temperature, salinity = np.asarray(temperature, float), np.asarray(salinity, float)
    absolute = gsw.SR_from_SP(salinity)
    kg_per_litre = gsw.rho(absolute, gsw.CT_from_pt(absolute, temperature), 0) / 1000
    return np.asarray(gsw.O2sol_SP_pt(salinity, temperature) * kg_per_litre * MG_PER_UMOL)
