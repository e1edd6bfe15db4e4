"""The default PICA-Net: convolutions, a BiLSTM and attention, with weights shared across depths."""

import torch
from torch import Tensor, nn

from oxycline.tasks.forecast.spans import WINDOW


class PicaNet(nn.Module):
    def __init__(self, water: int, weather: int, context: int, leads: int, width: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Conv1d(water + weather, width, 3, stride=2, padding=1),
            nn.GELU(),
            nn.Conv1d(width, width, 3, stride=2, padding=1),
            nn.GELU(),
        )
        self.condition = nn.Linear(context, width)
        self.lstm = nn.LSTM(width, width, batch_first=True, bidirectional=True)
        self.attention = nn.Linear(2 * width, 1)
        self.head = nn.Sequential(
            nn.Linear(2 * width + context + WINDOW, 4 * width),
            nn.GELU(),
            nn.Dropout(0.1),
            nn.Linear(4 * width, 2 * leads),
        )
        self.linear = nn.Linear(WINDOW, leads, bias=False)
        nn.init.zeros_(self.linear.weight)

    def forward(self, water: Tensor, weather: Tensor, context: Tensor) -> dict[str, Tensor]:
        """water and weather [N, 24, channels], context [N, features]; the outputs are [N, leads]."""
        steps = self.encoder(torch.cat([water, weather], -1).transpose(1, 2)).transpose(1, 2)
        steps, _ = self.lstm(steps + self.condition(context).unsqueeze(1))
        summary = (self.attention(steps).softmax(1) * steps).sum(1)
        history = water[:, :, 0]
        change, log_scale = self.head(torch.cat([summary, context, history], -1)).chunk(2, -1)
        return {"value": change + self.linear(history), "scale": log_scale.clamp(-5, 5).exp()}
