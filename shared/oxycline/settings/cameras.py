"""A camera that watches an oxygen-sensing film."""

from oxycline.settings.base import Section


class Camera(Section):
    pass
