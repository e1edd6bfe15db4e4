"""The message on `dead-letters`."""

from pydantic import AwareDatetime, ConfigDict, Field

from oxycline import times
from oxycline.bus import topics
from oxycline.bus.base import Incoming, Outgoing
from oxycline.messages.base import Message

# Base64 grows a value by a third, and the letter must fit on a topic itself.
MAX_VALUE_BYTES = topics.MAX_MESSAGE_BYTES * 2 // 3


class DeadLetter(Message):
    """A message that could not be processed, kept so that it can be replayed."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    service: str
    reason: str
    time: AwareDatetime = Field(description="When the original was written.")
    topic: str
    partition: int
    offset: int
    key: str
    value: bytes | None = Field(description="The original bytes, in URL-safe base64.")
    truncated: bool = Field(description="The value was too large to keep whole; read it at its offset.")


def outgoing(service: str, message: Incoming, reason: str) -> Outgoing:
    letter = DeadLetter(
        schema_version=1,
        service=service,
        reason=reason[:1000],
        time=times.to_datetime(message.timestamp),
        topic=message.topic,
        partition=message.partition,
        offset=message.offset,
        key=message.key[:1000],
        value=message.value and message.value[:MAX_VALUE_BYTES],
        truncated=len(message.value or b"") > MAX_VALUE_BYTES,
    )
    return Outgoing(topics.DEAD_LETTERS, letter.key, letter.encode())
