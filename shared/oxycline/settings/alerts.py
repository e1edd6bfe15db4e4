"""Limits, and who is told."""

from pydantic import Field

from oxycline.settings.base import Section


class Limits(Section):
    oxygen_below_mg_l: float = Field(5.0, gt=0)
    conductivity_above_us_cm: float = Field(3000, gt=0)
    """With the next, where FAO's restriction on irrigation becomes severe."""
    tds_above_mg_l: float = Field(2000, gt=0)
    sodium_above_mg_l: float = Field(69, gt=0)
    """3 meq/L, FAO's limit for sprinklers."""
    ph_range: tuple[float, float] = (6.5, 8.4)


class Alerts(Section):
    pass
