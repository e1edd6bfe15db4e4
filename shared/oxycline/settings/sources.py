"""Where a site's readings come from."""

from oxycline.settings.base import Section


class Sources(Section):
    http: bool = True
    """Whether the gateway takes readings for this site."""


class Providers(Section):
    """Hosts and credentials, shared by all sites."""
