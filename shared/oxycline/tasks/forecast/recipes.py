"""How the forecasters are trained."""

import torch
from torch import Tensor, nn

from oxycline.tasks.base import Config
from oxycline.tasks.forecast.network import PicaNet
from oxycline.training.recipe import Batch, Recipe, masked_mean


class Default(Recipe):
    steps: int = 1500
    batch_size: int = 256
    learning_rate: float = 4e-3
    width: int = 32

    def network(self, config: Config, example: Batch) -> nn.Module:
        sizes = (example.inputs[name].shape[-1] for name in ("water", "weather", "context"))
        return PicaNet(*sizes, leads=example.truth.shape[1], width=self.width)  # type: ignore[misc]

    def augment(self, batch: Batch) -> Batch:
        """Sites lose weather feeds for days, so each is dropped at random, and sometimes all at once."""
        weather = batch.inputs["weather"]
        draw = torch.rand(len(weather), 1, weather.shape[-1] // 2 + 1, device=weather.device) > 0.12
        return batch.with_inputs(weather=weather * (draw[..., 1:] & draw[..., :1]).repeat(1, 1, 2))

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        outputs = network(**batch.inputs)
        error = outputs["value"] - batch.truth
        # Errors count in degrees, but less than in proportion, so that quiet levels are learnt too.
        weight = batch.gain / batch.gain.mean()
        fit = weight * nn.functional.huber_loss(error, torch.zeros_like(error), reduction="none", delta=2.0)
        spread = error.detach().abs() / outputs["scale"] + outputs["scale"].log()
        return masked_mean(fit + 0.1 * spread, batch.known)


RECIPES: dict[str, type[Recipe]] = {"default": Default}
