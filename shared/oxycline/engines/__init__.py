"""TensorRT engines: built for one GPU, checked against ONNX Runtime, and used only while they agree with it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oxycline.registry.follower import Accelerate
    from oxycline.settings.root import Settings

SERVICES: dict[str, str] = {"engines": "service:service"}


def accelerator(settings: "Settings") -> "Accelerate":
    """The follower's hook. It never raises and never waits for a build; with no GPU it says so and changes nothing."""
    from oxycline.engines.serving import Accelerator

    return Accelerator(settings)
