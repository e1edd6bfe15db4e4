"""How the virtual oxygen sensor is trained."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from oxycline.arrays import Arrays
from oxycline.tasks.base import Config
from oxycline.tasks.oxygen import consistency, inputs
from oxycline.tasks.oxygen.network import Finn, PaperFinn
from oxycline.tasks.oxygen.water import CHLOROPHYLL, DEPTH, SALINITY, TEMPERATURE
from oxycline.training.recipe import Batch, Recipe


@dataclass
class Tracker:
    """Notes a member's violation rates as it trains, at ever longer intervals."""

    history: list[dict[str, float]]
    probe: Batch
    step: int = 0
    due: int = 10

    @torch.no_grad()
    def tick(self, network: nn.Module) -> None:
        self.step += 1
        if self.step < self.due:
            return
        self.due, device = round(self.due * 1.3), next(network.parameters()).device

        def value(arrays: Arrays) -> np.ndarray:
            return (
                network(**{name: torch.from_numpy(a).to(device) for name, a in arrays.items()})["value"].cpu().numpy()
            )

        rates = consistency.violations(value, {name: t.cpu().numpy() for name, t in self.probe.inputs.items()})
        self.history.append({"step": self.step} | {name: round(r, 4) for name, r in rates.items() if not np.isnan(r)})


class _Recipe(Recipe):
    paper: ClassVar[bool]
    width: int = Field(ge=2, le=512)
    temperature_weight: float = Field(ge=0)
    depth_weight: float = Field(ge=0)
    chlorophyll_weight: float = Field(ge=0)

    def configure(self, features: Mapping[str, list[Arrays]]) -> Config:
        return inputs.configure(features, self.holdout, paper=self.paper)

    def network(self, config: Config, example: Batch) -> nn.Module:
        network = PaperFinn(self.width) if self.paper else Finn(config, self.width)
        if "history" not in config:  # the first member's goes into the bundle
            probe = example.take(torch.linspace(0, len(example) - 1, 1024).long())
            vars(network)["tracker"] = Tracker(config.setdefault("history", []), probe)
        return network

    def physics(self, network: nn.Module, batch: Batch) -> Tensor:
        """The paper's three penalties, on slopes with respect to the scaled drivers."""
        if tracker := vars(network).get("tracker"):
            tracker.tick(network)
        if not (self.temperature_weight or self.depth_weight or self.chlorophyll_weight):
            return batch.truth.new_zeros(())
        drivers = batch.inputs["drivers"].clone().requires_grad_()
        value = network(**batch.inputs | {"drivers": drivers})["value"][:, 0]
        (slope,) = torch.autograd.grad(value.sum(), drivers, create_graph=True)
        warming = slope[:, TEMPERATURE] + batch.inputs["warming"] * value
        penalty = self.temperature_weight * self.wrong_way(warming, value)
        penalty = penalty + self.chlorophyll_weight * self.wrong_way(-slope[:, CHLOROPHYLL], value)
        if self.depth_weight:
            (curve,) = torch.autograd.grad(slope[:, DEPTH].sum(), drivers, create_graph=True, materialize_grads=True)
            penalty = penalty + self.depth_weight * curve[:, DEPTH] ** 2
        return penalty.mean()

    def wrong_way(self, slope: Tensor, value: Tensor) -> Tensor:
        return slope.relu() ** 2


class Paper(_Recipe):
    """PI-FINN; with the three weights at 0, FINN. The paper gives no sizes or epochs, and a range of weights."""

    paper = True
    epochs: int | None = 100
    batch_size: int = 256
    weight_decay: float = 0.0
    width: int = Field(32, ge=2, le=512)
    temperature_weight: float = Field(0.1, ge=0)
    depth_weight: float = Field(0.1, ge=0)
    chlorophyll_weight: float = Field(0.1, ge=0)

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        return nn.functional.mse_loss(network(**batch.inputs)["value"], batch.truth) + self.physics(network, batch)


class Default(_Recipe):
    paper = False
    steps: int = 700
    batch_size: int = 384
    learning_rate: float = 1e-2
    refit: float = 0.6
    width: int = Field(16, ge=2, le=512)
    temperature_weight: float = Field(10.0, ge=0)
    depth_weight: float = Field(0.0, ge=0)
    """Off, since a real oxycline is sharp."""
    chlorophyll_weight: float = Field(10.0, ge=0)
    bend_weight: float = Field(0.1, ge=0)
    """Favours the linear path, which carries over to a season that training never saw."""
    site_weight: float = Field(0.003, ge=0)
    """Draws each site's slopes towards the pooled ones."""
    half_life_days: float = Field(45.0, gt=0)
    """Newer samples count for more, unless the record is long enough to learn its seasons."""

    def augment(self, batch: Batch) -> Batch:
        """Sensors fail and new sites appear, so each is hidden at random."""
        given = batch.inputs
        keep = torch.rand_like(given["present"]) > 0.07
        # Temperature is never missing, so its draw serves for the site.
        site, keep[:, TEMPERATURE] = given["site"] * keep[:, TEMPERATURE], True
        change = torch.where(keep[:, SALINITY], 1, given["unsalted"])[:, None]
        recent = given["recent"] * (torch.rand_like(given["recent"][:, :1, :1]) > 0.05)  # as when just switched on
        hidden = batch.with_inputs(present=given["present"] * keep, site=site, recent=recent)
        return replace(hidden, truth=batch.truth / change, gain=batch.gain * change)

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        outputs = network(**batch.inputs)
        error = outputs["value"] - batch.truth
        seasonal = batch.inputs["clock"][:, 2:].any()
        weight = torch.where(seasonal, 1, 0.5 ** (batch.age_days / self.half_life_days) + 0.05)[:, None]
        fit = 2 * nn.functional.huber_loss(10 * error, torch.zeros_like(error), reduction="none", delta=1.5)
        spread = error.detach().abs() / outputs["scale"] + outputs["scale"].log()
        terms = fit + 0.05 * spread + self.bend_weight * outputs["bend"].square().log1p()
        shrink = self.site_weight * network.get_parameter("site_slopes").square().sum()
        return (weight * terms).sum() / weight.sum() + shrink + self.physics(network, batch.take(slice(96)))

    def wrong_way(self, slope: Tensor, value: Tensor) -> Tensor:
        """With a margin: a squared penalty fades out near zero, and leaves half of the flat slopes just wrong."""
        return (slope + 0.003 * value.detach()).relu()

    def for_demo(self) -> Config:
        return {"members": 2, "steps": 120, "refit": 0.3}


RECIPES: dict[str, type[Recipe]] = {"default": Default, "paper": Paper}
