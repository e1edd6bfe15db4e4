"""FINN: a subnetwork for each factor and for each pair, then one head."""

from collections.abc import Sequence
from itertools import combinations

import torch
from torch import Tensor, nn

from oxycline.tasks.base import Config
from oxycline.tasks.oxygen.water import DRIVERS, LAYOUT

_PAPER_TERMS: list[tuple[str, ...]] = [*combinations(DRIVERS, 1), *combinations(DRIVERS, 2)]
_CONTEXT_TERMS = [("hour", "site"), ("hour", "chlorophyll", "temperature"), ("season", "site"), ("recent", "site")]
_SITE_WIDTH = 4


class Factors(nn.Module):
    """All the subnetworks in two matrix products. Each sees only the factors of its term."""

    def __init__(self, factors: dict[str, int], terms: Sequence[tuple[str, ...]], width: int, act: nn.Module) -> None:
        super().__init__()
        columns = [name for name, size in factors.items() for _ in range(size)]
        sees = torch.tensor([[name in term for name in columns] for term in terms]).float()
        self.sees: Tensor
        self.register_buffer("sees", (sees / sees.sum(1, keepdim=True).sqrt()).repeat_interleave(width, 0))
        self.first = nn.Parameter(torch.empty_like(self.sees).uniform_(-1, 1))
        self.first_bias = nn.Parameter(torch.empty(len(terms) * width).uniform_(-1, 1))
        self.second = nn.Parameter(torch.randn(len(terms), width, width // 2) / width**0.5)
        self.second_bias = nn.Parameter(torch.zeros(len(terms), 1, width // 2))
        self.act, self.shape, self.size = act, (len(terms), width), len(terms) * (width // 2)

    def forward(self, columns: Tensor) -> Tensor:
        hidden = self.act(nn.functional.linear(columns, self.first * self.sees, self.first_bias))
        latent = hidden.reshape(-1, *self.shape).transpose(0, 1) @ self.second + self.second_bias
        return self.act(latent).transpose(0, 1).flatten(1)


class PaperFinn(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.factors = Factors(dict.fromkeys(DRIVERS, 1), _PAPER_TERMS, width, nn.ReLU())
        self.head = nn.Sequential(nn.Linear(self.factors.size, 2 * width), nn.ReLU(), nn.Linear(2 * width, 1))

    def forward(self, drivers: Tensor, **unused: Tensor) -> dict[str, Tensor]:
        value = self.head(self.factors(drivers))
        return {"value": value, "scale": torch.ones_like(value)}


class Finn(nn.Module):
    """Oxygen as a share of saturation: a linear path with slopes for each site, and FINN for what bends."""

    def __init__(self, config: Config, width: int) -> None:
        super().__init__()
        sites, recent = len(config["sites"]) + 1, len(DRIVERS) * len(LAYOUT.windows)
        factors = dict.fromkeys(DRIVERS, 2) | {"hour": 2, "season": 2, "recent": recent, "site": _SITE_WIDTH}
        self.factors = Factors(factors, _PAPER_TERMS + _CONTEXT_TERMS, width, nn.SiLU())
        self.head = nn.Sequential(nn.Linear(self.factors.size, 2 * width), nn.SiLU(), nn.Linear(2 * width, 2))
        plain = sum(factors.values()) - _SITE_WIDTH
        self.slopes = nn.Parameter(torch.zeros(plain + 1))
        # Row 0 stands for any site that training did not see.
        self.site_slopes = nn.Parameter(torch.zeros(sites, plain + 1))
        self.site_code = nn.Parameter(0.3 * torch.randn(sites, _SITE_WIDTH))
        self.range: Tensor
        self.register_buffer("range", torch.tensor(config["range"]).float())
        self.ratio = float(config["pooled"]["ratio"])

    def forward(
        self,
        drivers: Tensor,
        present: Tensor,
        typical: Tensor,
        recent: Tensor,
        clock: Tensor,
        site: Tensor,
        **_: Tensor,
    ) -> dict[str, Tensor]:
        drivers = present * drivers + (1 - present) * typical
        # Beyond the training range the share is held, so the estimate follows solubility alone.
        held = torch.minimum(torch.maximum(drivers, self.range[0]), self.range[1])
        recent = 2 * torch.tanh(2 * recent) * present[:, None]
        plain = torch.cat([torch.stack([held, 1 - present], -1).flatten(1), clock, recent.flatten(1)], 1)
        linear = (nn.functional.pad(plain, (0, 1), value=2.0) * (self.slopes + self.site_slopes[site])).sum(1, True)
        bend, doubt = self.head(self.factors(torch.cat([plain, self.site_code[site]], 1))).split(1, 1)
        share = self.ratio + 0.1 * (linear + bend)
        strange = (drivers - held).abs().sum(1, True).clamp(max=4)
        return {
            "value": nn.functional.softplus(25 * share) / 25,  # anoxic water is 0, never less
            "scale": 0.05 * (nn.functional.softplus(doubt) + 0.05) * (1 + strange),
            "bend": bend,
        }
