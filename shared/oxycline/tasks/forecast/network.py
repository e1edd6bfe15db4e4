"""The default PICA-Net, with weights shared across depths.

A year of record holds only a few hundred independent days, too few to learn a forecast from nothing. So the
forecast is a linear filter fitted in closed form, and the convolutions, BiLSTM and attention learn how to bend it.
"""

from collections.abc import Collection
from typing import Literal

import torch
from torch import Tensor, nn

from oxycline.training.recipe import Batch

Part = Literal["convolution", "lstm", "attention"]
FILTERS = 4
"""Further linear filters, which the network mixes in as the state of the water asks."""
_CAUTION = 0.1
"""Filters move this much as fast as other weights, so they stay near the closed-form fit."""


class Reader(nn.Module):
    """A BiLSTM and attention over time: from [N, steps, size] to [N, 2 * width]."""

    def __init__(self, size: int, width: int, without: Collection[str]) -> None:
        super().__init__()
        self.lstm = None if "lstm" in without else nn.LSTM(size, width, batch_first=True, bidirectional=True)
        self.plain = nn.Sequential(nn.Linear(size, 2 * width), nn.Tanh()) if "lstm" in without else nn.Identity()
        self.attention = None if "attention" in without else nn.Linear(2 * width, 1)

    def forward(self, steps: Tensor) -> Tensor:
        steps = self.plain(steps) if self.lstm is None else self.lstm(steps)[0]
        return steps[:, -1] if self.attention is None else (self.attention(steps).softmax(1) * steps).sum(1)


class PicaNet(nn.Module):
    typical_spread: Tensor
    ridge: Tensor

    def __init__(self, example: Batch, width: int, noise: float, shrinkage: float, without: Collection[Part]) -> None:
        super().__init__()
        self.noise, self.leads = noise, example.truth.shape[1]
        channels = example.inputs["water"].shape[-1] + example.inputs["weather"].shape[-1]
        context, kernel = example.inputs["context"].shape[-1], 1 if "convolution" in without else 3
        self.encoder = nn.Sequential(
            nn.AvgPool1d(3) if "convolution" in without else nn.Identity(),
            nn.Conv1d(channels, width, kernel, stride=kernel),
            nn.ReLU(),
            nn.Conv1d(width, width, kernel, padding=kernel // 2),
            nn.ReLU(),
        )
        self.reader = Reader(width, width, without)
        self.body = nn.Sequential(
            nn.Linear(2 * width + context + example.inputs["history"].shape[-1], 4 * width), nn.SiLU(), nn.Dropout(0.1)
        )
        self.gates, self.head = nn.Linear(4 * width, FILTERS + 2), nn.Linear(4 * width, 2 * self.leads)

        # Rounded so that members agree, and ONNX Runtime works out their terms only once.
        self.register_buffer("typical_spread", example.gain.median().log2().round().exp2())
        terms, forcing = self._terms(**example.inputs)
        self.register_buffer("ridge", _ridge(terms, example, shrinkage))
        self.filters = nn.Parameter(torch.zeros(terms.shape[1], (1 + FILTERS) * self.leads))
        self.heating = nn.Parameter(torch.zeros(forcing.shape[1], 2 * self.leads))
        # A lead that the record never shows, as with 6-hourly data, thus stays at persistence.
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(
        self, history: Tensor, water: Tensor, weather: Tensor, context: Tensor, exposure: Tensor
    ) -> dict[str, Tensor]:
        """The outputs are [N, leads]."""
        steps = self.encoder(self._blur(torch.cat([water, weather], -1)).transpose(1, 2)).transpose(1, 2)
        state = self.body(torch.cat([self.reader(steps), context, self._blur(history)], -1))
        gates = self.gates(state).tanh().unsqueeze(1)
        change, log_scale = self.head(state).split(self.leads, -1)

        terms, forcing = self._terms(history, water, weather, context, exposure)
        start = nn.functional.pad(self.ridge, (0, FILTERS * self.leads))
        linear, bent = (terms @ (start + _CAUTION * self.filters)).split([self.leads, FILTERS * self.leads], -1)
        paths = torch.cat([bent, forcing @ (_CAUTION * self.heating)], -1).view(-1, FILTERS + 2, self.leads)
        return {"value": linear + (gates @ paths).squeeze(1) + change, "scale": log_scale.clamp(-5, 5).exp()}

    def _terms(
        self, history: Tensor, water: Tensor, weather: Tensor, context: Tensor, exposure: Tensor
    ) -> tuple[Tensor, Tensor]:
        """What the filters weigh, and the weather's part of it. Heat acts in degrees, whatever a level's spread."""
        exposed, spread = exposure.split(1, -1)
        coarse = (weather[:, 0::3] + weather[:, 1::3] + weather[:, 2::3]).flatten(1) / 3
        steady = torch.cat([context[:, :4], torch.ones_like(spread)], -1)
        forcing = torch.cat([coarse, steady], -1) * (self.typical_spread / spread).clamp(max=5)
        terms = [history, water[:, :, 1:].flatten(1), 0.5 * context, 0.5 * exposed * forcing, steady]
        return torch.cat(terms, -1), forcing

    def _blur(self, series: Tensor) -> Tensor:
        """Without noise the network learns to recognise single days."""
        return series + self.noise * torch.randn_like(series) if self.training else series


def _ridge(terms: Tensor, example: Batch, shrinkage: float) -> Tensor:
    """[terms, leads] Weighted least squares, drawn towards persistence."""
    weights = []
    for truth, weight in zip(example.truth.clamp(-10, 10).T, (example.gain * example.known).T, strict=True):
        weighted = terms.T * (weight / weight.sum().clamp(min=1e-9))
        normal = (weighted @ terms).double() + shrinkage * torch.eye(len(weighted))
        weights.append(torch.linalg.solve(normal, (weighted @ truth).double()))
    return torch.stack(weights, 1).float()
