"""A stage is plain code from messages and state to messages. This module applies one to a batch."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar, runtime_checkable

import orjson
import structlog

from oxycline.bus.base import Incoming, Outgoing
from oxycline.errors import BadMessage
from oxycline.messages import dead_letters
from oxycline.service import metrics

log = structlog.get_logger()
T = TypeVar("T")

MAX_FAULTS = 20
"""So many unexpected errors in a row mean a bad deploy, not bad data: stop before the topic is dead-lettered."""


class Stage(Protocol, Generic[T]):
    @property
    def name(self) -> str:
        """Also its consumer group."""

    @property
    def reads(self) -> Sequence[str]: ...

    @property
    def writes(self) -> Sequence[str]: ...

    def decode(self, message: Incoming) -> T:
        """Raise `BadMessage` to dead-letter it."""

    def process(self, batch: Mapping[str, list[T]], state: MutableMapping[str, bytes]) -> list[Outgoing]:
        """Handle each key's messages in order. Change only `state`, and only the batch's keys in it."""


@runtime_checkable
class Timed(Protocol):
    """A stage that also acts as time passes."""

    @property
    def tick_s(self) -> float:
        """The least time between ticks."""

    def tick(self, reached: int, state: MutableMapping[str, bytes]) -> list[Outgoing]:
        """`state` has every key of this worker. What was written before the time `reached` has been processed."""


@dataclass
class _Entry:
    """A key's stored state: the stage's bytes, and how far into each topic they reach."""

    reach: dict[str, list[int]] = field(default_factory=dict)
    value: bytes | None = None

    @classmethod
    def load(cls, stored: bytes | None) -> "_Entry":
        if stored is None:
            return cls()
        line, _, value = stored.partition(b"\n")
        header = orjson.loads(line)
        if header["format"] != 1:
            raise RuntimeError(f"the stored state has format {header['format']}, from a newer Oxycline")
        return cls(header["reach"], value or None)

    def dump(self) -> bytes:
        return orjson.dumps({"format": 1, "reach": self.reach}) + b"\n" + (self.value or b"")

    def admit(self, message: Incoming) -> bool:
        """False for a message that the state already includes, as after a crash between saving and committing."""
        partition, offset, timestamp = self.reach.get(message.topic, (-1, -1, 0))
        # The timestamp tells a replay from a topic that was made anew and counts from zero again.
        if message.partition == partition and message.offset <= offset and message.timestamp <= timestamp:
            return False
        self.reach[message.topic] = [message.partition, message.offset, max(timestamp, message.timestamp)]
        return True


class Applier:
    """Applies a stage so that a replay changes nothing and one bad message harms no other."""

    def __init__(self, stage: Stage[Any]) -> None:
        self._stage = stage
        self._faults = 0

    def __call__(self, batch: list[Incoming], stored: Mapping[str, bytes]) -> tuple[list[Outgoing], dict[str, bytes]]:
        """Returns the messages to send, and the state to save once they are sent."""
        entries = {key: _Entry.load(stored.get(key)) for key in {message.key for message in batch}}
        fresh = [message for message in batch if entries[message.key].admit(message)]
        state = {key: entry.value for key, entry in entries.items() if entry.value is not None}
        outputs: list[Outgoing] = []
        try:
            outputs += self._attempt(fresh, state)
        except Exception:
            for message in fresh:
                outputs += self._attempt_alone(message, state)
        for key, value in state.items():
            entries[key].value = value
        return outputs, {key: entries[key].dump() for key in state}

    def tick(self, reached: int, stored: Mapping[str, bytes]) -> tuple[list[Outgoing], dict[str, bytes]]:
        """As for a batch, but of a `Timed` stage's tick."""
        assert isinstance(self._stage, Timed)
        entries = {key: _Entry.load(value) for key, value in stored.items()}
        state = {key: entry.value for key, entry in entries.items() if entry.value is not None}
        outputs = self._stage.tick(reached, state)
        changed = {key: value for key, value in state.items() if value != entries[key].value}
        return outputs, {key: _Entry(entries[key].reach, value).dump() for key, value in changed.items()}

    def _attempt(self, messages: Iterable[Incoming], state: dict[str, bytes]) -> list[Outgoing]:
        decoded: dict[str, list[Any]] = {}
        refused = []
        for message in messages:
            try:
                item = self._stage.decode(message)
                decoded.setdefault(message.key, []).append(item)
            except BadMessage as error:
                refused.append((message, str(error)))
        changes: dict[str, bytes] = {}
        outputs = self._stage.process(decoded, ChainMap(changes, state))
        state |= changes
        if decoded:
            self._faults = 0
        return [self._dead_letter(*pair) for pair in refused] + outputs

    def _attempt_alone(self, message: Incoming, state: dict[str, bytes]) -> list[Outgoing]:
        try:
            return self._attempt([message], state)
        except Exception as error:
            self._faults += 1
            if self._faults >= MAX_FAULTS:
                raise
            log.exception("the stage failed on a message", stage=self._stage.name)
            return [self._dead_letter(message, f"unexpected error: {error!r}")]

    def _dead_letter(self, message: Incoming, reason: str) -> Outgoing:
        origin = {"topic": message.topic, "partition": message.partition, "offset": message.offset}
        log.warning("dead letter", stage=self._stage.name, reason=reason, **origin)
        metrics.DEAD_LETTERS.labels(self._stage.name).inc()
        return dead_letters.outgoing(self._stage.name, message, reason)
