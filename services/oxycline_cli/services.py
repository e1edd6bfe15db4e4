"""Every service, by the name that `oxycline serve` takes."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from oxycline.errors import UserError

if TYPE_CHECKING:
    from oxycline.service.host import Factory

SERVICES = {
    "ingest": "oxycline_ingest.gateway:service",
    "features": "oxycline_features.service:service",
    "inference": "oxycline_inference.service:service",
}


def factories(*names: str) -> list["Factory"]:
    """All of them, if none is named."""
    for name in names:
        if name not in SERVICES:
            raise UserError(f"there is no service {name!r}; choose from {', '.join(SERVICES)}")
    return [resolve_name(SERVICES[name]) for name in names or SERVICES]
