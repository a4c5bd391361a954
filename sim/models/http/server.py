"""Serves `ctx.model_url` to a client that reaches it over a socket."""

import asyncio

from mock_mcp.errors import describe
from mock_mcp.wire.exchange import Exchange
from sim.models.http.call import MALFORMED, Call, Response, api_at, malformed, unserved
from sim.models.port import ModelPort

SEGMENT = "sim-model"
"""Ends the address. A client in this process is known by it."""


async def serve(port: ModelPort, exchange: Exchange) -> None:
    try:
        response = await _answer(port, exchange)
    except asyncio.CancelledError:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        exchange.drop()  # the port has ended the episode
        return
    except Exception as error:  # as from the script, which has ended it too
        response = Response.error(400, describe(error))
    headers = response.headers | {"content-length": str(len(response.content))}
    encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
    await exchange.respond(response.status, encoded, response.content)


async def _answer(port: ModelPort, exchange: Exchange) -> Response:
    scope = exchange.scope
    path = scope["path"].partition(SEGMENT)[2]
    if scope["method"] != "POST" or not (api := api_at(path)):
        return unserved(port, scope["method"], path)
    try:
        call = Call(port, api, exchange.message, exchange.headers, scope["query_string"].decode(), None)
    except MALFORMED as error:
        return malformed(api, error)
    return await call.aanswer()
