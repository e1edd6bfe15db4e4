"""Thresholds of the quality checks."""

from oxycline.settings.base import Section


class Quality(Section):
    pass
