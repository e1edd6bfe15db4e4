"""The protocol's JSON. These are typed dicts, which pydantic checks several times faster than it builds models."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

Size = Annotated[int, Field(ge=0, lt=2**31)]
Text = Annotated[str, Field(max_length=256)]


class TensorMetadata(TypedDict):
    name: str
    datatype: str
    shape: list[int]


class ModelMetadata(TypedDict):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ServerMetadata(TypedDict):
    name: str
    version: str
    extensions: list[str]


class IndexEntry(TypedDict):
    name: str
    version: str
    state: Literal["READY"]


class TensorParameters(TypedDict, total=False):
    binary_data_size: Size
    binary_data: bool
    classification: Literal[0]


class Tensor(TypedDict):
    name: Text
    datatype: Text
    shape: Annotated[list[Size], Field(max_length=8)]
    data: NotRequired[Any]
    parameters: NotRequired[TensorParameters | None]


class WantedOutput(TypedDict):
    name: Text
    parameters: NotRequired[TensorParameters | None]


class RequestParameters(TypedDict, total=False):
    binary_data_output: bool


class InferenceRequest(TypedDict):
    inputs: Annotated[list[Tensor], Field(max_length=64)]
    id: NotRequired[Text | None]
    outputs: NotRequired[Annotated[list[WantedOutput], Field(max_length=64)] | None]
    parameters: NotRequired[RequestParameters | None]


class InferenceResponse(TypedDict):
    model_name: str
    model_version: str
    id: NotRequired[str]
    outputs: list[Tensor]


class Failure(TypedDict):
    error: str
