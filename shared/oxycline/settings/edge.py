"""An edge node."""

from oxycline.settings.base import Section


class Edge(Section):
    pass
