"""The protocol's paths, and the shape of its failures."""

import re
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from oxycline.errors import UserError
from oxycline_inference.protocol import messages
from oxycline_inference.protocol.server import Protocol

_INFER = re.compile(r"/v2/models/(?P<name>[^/]+)(?:/versions/(?P<version>[^/]+))?/infer")
_TENSORS = {"type": "array", "items": {"$ref": "#/components/schemas/Tensor"}}
_REQUEST = {"type": "object", "required": ["inputs"], "properties": {"inputs": _TENSORS}}
_BODY = {"required": True, "content": {"application/json": {"schema": _REQUEST}}}


async def _answer(handle: Callable[[Request], Awaitable[Response]], request: Request) -> Response:
    try:
        return await handle(request)
    except HTTPException as error:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    except UserError as error:
        return JSONResponse({"error": str(error)}, 400)


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return partial(_answer, super().get_route_handler())


def shortcut(protocol: Protocol, app: ASGIApp) -> ASGIApp:
    """Takes inference requests straight to their handler: FastAPI's layers cost as much as all the rest."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "POST" and (match := _INFER.fullmatch(scope["path"])):
            scope["path_params"] = match.groupdict()
            await (await _answer(protocol.infer, Request(scope, receive)))(scope, receive, send)
        else:
            await app(scope, receive, send)

    return serve


def routes(protocol: Protocol) -> APIRouter:
    failures: dict[int | str, dict[str, Any]] = {code: {"model": messages.Failure} for code in ("4XX", 503)}
    router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"], route_class=_Route)
    for model in ("/models/{name}", "/models/{name}/versions/{version}"):
        # The handlers take most of these from the request itself, where FastAPI does not see them.
        name, *version = (
            {"name": key, "in": "path", "required": True, "schema": {"type": "string"}}
            for key in re.findall(r"{(\w+)}", model)
        )
        plain: dict[str, Any] = {"responses": failures, "openapi_extra": {"parameters": version}}
        asked = plain | {"openapi_extra": {"parameters": [name, *version], "requestBody": _BODY}}
        router.post(f"{model}/infer", response_model=messages.InferenceResponse, **asked)(protocol.infer)
        router.get(f"{model}/ready", response_class=Response, **plain)(protocol.model_ready)
        router.get(model, **plain)(protocol.model)
    router.get("", responses=failures)(protocol.server)
    router.post("/repository/index", responses=failures)(protocol.index)
    for path, probe in (("/health/live", protocol.live), ("/health/ready", protocol.ready)):
        router.get(path, response_class=Response, responses={503: {"description": "It is not."}})(probe)
    return router
