"""The message on `observations` and `checked`."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from oxycline import variables
from oxycline.bus.base import Outgoing
from oxycline.messages.base import (
    Message,
    Moment,
    Name,
    VariableName,
    encode_columns,
    require_equal_lengths,
    time_column,
)
from oxycline.readings import MAX_DEPTH_M, Flag, Readings, split
from oxycline.times import SECOND, micros_of

MAX_ROWS = 20_000
BLOCK_ROWS = 5_000
"""The size of the blocks that we write: about 300 kB."""

Depth = Annotated[float, Field(ge=-50, le=MAX_DEPTH_M)]


class Observations(Message):
    """Readings from one source at one site, as columns of equal length."""

    # A misspelt optional column would otherwise drop its values without a word.
    model_config = ConfigDict(extra="forbid")

    site: Name
    source: Name
    time: list[Moment] = Field(max_length=MAX_ROWS, description="When each value was valid.")
    variable: list[VariableName]
    value: list[float | None] = Field(description="In the variable's unit; null if missing.")
    level_m: list[Depth | None] | None = Field(None, description="The sensor's nominal depth. Defaults to depth_m.")
    depth_m: list[Depth | None] | None = Field(None, description="The measured depth. Defaults to level_m.")
    known: list[Moment] | None = Field(
        None, description="When each value became known. Defaults to time; earlier marks a provider's forecast."
    )
    flag: list[Literal[1, 2, 3, 4, 9]] | None = Field(None, description="QARTOD flags. Defaults to 2, not evaluated.")

    @model_validator(mode="after")
    def _rectangular(self) -> Self:
        require_equal_lengths(self.__dict__)
        return self

    def readings(self) -> Readings:
        time = micros_of(self.time)
        level = self.level_m or self.depth_m
        return Readings.of(
            self.site,
            self.source,
            time=time,
            variable=[variables.CODES[name] for name in self.variable],
            value=np.array(self.value, float),
            level=np.array(level, float) if level else np.nan,
            depth=np.array(self.depth_m, float) if self.depth_m else None,
            delay=((micros_of(self.known) - time) // SECOND).clip(-(2**31), 2**31 - 1) if self.known else 0,
            flag=self.flag or Flag.UNCHECKED,
        )


def decode(data: bytes | None) -> Readings:
    return Observations.decode(data).readings()


def encode(block: Readings) -> bytes:
    rows = block.rows
    optional = {}
    if rows["depth"].tobytes() != rows["level"].tobytes():
        optional["depth_m"] = rows["depth"]
    if rows["delay"].any():
        optional["known"] = time_column(rows["time"] + rows["delay"].astype(np.int64) * SECOND)
    return encode_columns(
        site=block.site,
        source=block.source,
        time=time_column(rows["time"]),
        variable=variables.NAMES[rows["variable"]],
        value=rows["value"],
        level_m=rows["level"],
        flag=rows["flag"],
        **optional,
    )


def outgoing(topic: str, block: Readings) -> list[Outgoing]:
    return [Outgoing(topic, block.site, encode(piece)) for piece in split(block, BLOCK_ROWS)]
