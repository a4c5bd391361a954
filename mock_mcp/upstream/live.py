"""Brings up a scenario's server for one episode, and leaves nothing of it behind."""

import asyncio
import fcntl
import hashlib
import os
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from contextvars import Context
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import anyio
import httpx2
from mcp import Client, MCPError, types
from mcp.client import NotificationFilter
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError
from pydantic import TypeAdapter

from mock_mcp.backend import ProtocolError, Unusable
from mock_mcp.delivery import Busy
from mock_mcp.errors import BadInput, describe, innermost, unknown
from mock_mcp.events import Json, Log
from mock_mcp.upstream.backend import UpstreamBackend
from mock_mcp.upstream.child import as_transport
from mock_mcp.upstream.limits import MAX_BYTES, excess
from mock_mcp.upstream.questions import CANCEL
from mock_mcp.upstream.spec import Upstream
from mock_mcp.upstream.workspace import Workspace
from mock_mcp.wire.messages import TooDeep, TooLarge

_AS_IT_CAME: TypeAdapter[Any] = TypeAdapter(Json)
_PASSED_ON: dict[str, dict[str, Any]] = {
    "resources": {
        "resources/list": types.ListResourcesRequest,
        "resources/templates/list": types.ListResourceTemplatesRequest,
        "resources/read": types.ReadResourceRequest,
    },
    "prompts": {"prompts/list": types.ListPromptsRequest, "prompts/get": types.GetPromptRequest},
    "completions": {"completion/complete": types.CompleteRequest},
}
_MOST_ROUNDS = 10
_REQUESTS: dict[str, Any] = {"tools/call": types.CallToolRequest} | {
    method: request for group in _PASSED_ON.values() for method, request in group.items()
}


@asynccontextmanager
async def open_upstream(spec: Upstream, log: Log, busy: Busy = nullcontext) -> AsyncIterator[UpstreamBackend]:
    """Raises `BadInput` if the server does not come up. Episodes at one URL wait here for their turn."""
    opened: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
    release = anyio.CancelScope()

    async def keep() -> None:
        with release:
            async with _Server(spec, busy).running(log) as backend:
                opened.set_result(backend)
                await anyio.sleep_forever()

    # In a task of its own, so that the SDK's task groups neither wrap nor cancel what the episode does.
    keeper = asyncio.create_task(keep(), context=Context())
    try:
        await asyncio.wait([keeper, opened], return_when=asyncio.FIRST_COMPLETED)
        if not opened.done():
            keeper.result()
        yield opened.result()
    finally:
        release.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.wait([keeper])
        if not keeper.cancelled():
            keeper.exception()  # a server that died has already failed the calls that needed it


class _Server:
    def __init__(self, spec: Upstream, busy: Busy) -> None:
        self.spec, self.space = spec, Workspace(spec.cwd, spec.env, spec.timeout, busy)
        self.secrets = self.space.secrets
        self.title = " ".join(spec.command) or spec.url
        self.refused: ProtocolError | None = None
        """A message was over a limit. The SDK sees only that its connection has closed."""
        self.given_up: Unusable | None = None
        """The episode is an error by now, so the agent's retries need not each wait for the same end."""

    @asynccontextmanager
    async def running(self, log: Log) -> AsyncIterator[UpstreamBackend]:
        with self.space.opened(), tempfile.TemporaryFile("a+", errors="replace") as self.errors:
            try:
                async with AsyncExitStack() as stack:
                    yield await self._start(stack, log)
            except Exception as error:
                explained = isinstance(problem := innermost(error), BadInput | Unusable)
                raise BadInput(str(problem if explained else self._failure("did not start", error))) from None

    async def _start(self, stack: AsyncExitStack, log: Log) -> UpstreamBackend:
        spec, space = self.spec, self.space
        if spec.url:
            await stack.enter_async_context(take_turn(space.filled(spec.url)))
        for name, text in spec.files.items():
            path = Path(space.folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        self.backend = backend = UpstreamBackend(
            self.request,
            log,
            spec,
            spec.probes,
            settle=spec.settle,
            sleep=space.sleep,
            run=space.run,
            relists=True,
        )
        # These come first, as one of them may be what restarts the server.
        await backend.reset(step for step in spec.reset or () if not step.call)
        transport = await self._transport(stack)
        client = Client(
            transport,
            read_timeout_seconds=spec.timeout,
            validate_tool_results=False,
            cache=None,
            elicitation_callback=self._asked,
            elicitation_capabilities=types.ElicitationCapability(form=types.FormElicitationCapability()),
            middleware=[self._through_task, NotificationFilter(self._notified)],
        )
        self.client = await stack.enter_async_context(client)
        offered = client.server_capabilities
        backend.name = client.server_info.name if client.server_info else "upstream"
        backend.policy = self.secrets.hide(client.instructions or "") if spec.policy is None else spec.policy
        backend.passes = [
            method for name, group in _PASSED_ON.items() if getattr(offered, name) for method in group
        ]
        backend.list_changed = bool(offered.tools and offered.tools.list_changed)
        await backend.list_tools()
        for name in sorted(spec.named - backend.tools.keys()):
            if not backend.list_changed or get_close_matches(name, backend.tools, cutoff=0.9):
                raise BadInput(f"`world` names an {unknown('tool', name, backend.tools)}")
        await backend.reset(step for step in spec.reset or () if step.call)
        if spec.reset and (backend.list_changed or backend.stale):
            await backend.refresh()
        await backend.snapshot()  # what is there from the start is nobody's effect
        return backend

    async def _transport(self, stack: AsyncExitStack) -> Any:
        if self.spec.url:
            http = httpx2.AsyncClient(
                headers={"accept-encoding": "identity"} | self.space.filled(self.spec.headers),
                timeout=None,
                event_hooks={"response": [self._bound]},
            )
            return streamable_http_client(
                self.space.filled(self.spec.url),
                http_client=await stack.enter_async_context(http),
                keep_open_on_network_error=True,
                max_sse_event_size=None,
            )
        command = self.space.filled(self.spec.command)
        return as_transport(command, self._refuse, stderr=self.errors, **self.space.process_options())

    async def _bound(self, response: httpx2.Response) -> None:
        response.stream = _Bounded(response.stream, self._refuse)

    def _refuse(self, error: ProtocolError) -> None:
        self.refused = error

    def _notified(self, message: Any) -> Any:
        if message.method == "notifications/tools/list_changed":
            self.backend.stale = True
        return message

    async def _asked(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        question = params.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"meta", "mode"})
        try:
            answer = self.backend.answer(self.secrets.hide(question))
        except Unusable as error:
            self.given_up, answer = error, CANCEL
        return types.ElicitResult.model_validate(self.space.placed(answer))

    async def _through_task(self, message: Any, send: Any) -> Any:
        """A tool of 2025-11-25 may run only as a task. The agent makes a plain call, and gets the result."""
        spec = self.backend.tools.get(message.params["name"]) if message.method == "tools/call" else None
        if not spec or (spec.listing.get("execution") or {}).get("taskSupport") != "required":
            return await send(message)
        result = await send(replace(message, params={**message.params, "task": {}}))
        if "task" not in result:
            return result
        params = types.GetTaskPayloadRequestParams(task_id=result["task"]["taskId"])
        return await self.client.session.send_request(types.GetTaskPayloadRequest(params=params), _AS_IT_CAME)

    async def _send(self, method: str, params: Json) -> Json:
        session = self.client.session
        if method == "tools/list":  # the session notes which arguments go into headers
            page = await session.list_tools(params=types.PaginatedRequestParams(**params))
            return page.model_dump(mode="json", by_alias=True, exclude_unset=True)
        more: Json = {}
        for _ in range(_MOST_ROUNDS):
            request = _REQUESTS[method].model_validate({"method": method, "params": params | more})
            result: Json = await session.send_request(request, _AS_IT_CAME)
            if result.get("resultType") != "input_required":
                return result
            wanted, answers = types.InputRequiredResult.model_validate(result), {}
            for key, question in (wanted.input_requests or {}).items():
                if not isinstance(question, types.ElicitRequest):
                    raise Unusable(f"the server needs {question.method}, which an episode does not offer")
                answers[key] = await self._asked(None, question.params)
            if not answers:  # it is still at work
                await asyncio.sleep(0.25)
            more = {"inputResponses": answers or None, "requestState": wanted.request_state}
        raise Unusable(
            f"the server still asks for input after {_MOST_ROUNDS} rounds of {params.get('name', method)}"
        )

    async def request(self, method: str, params: Json) -> Json:
        try:
            if not self.given_up:
                result = await self._request(method, params)
        except Unusable as error:
            self.given_up = self.given_up or error
        finally:
            if self.given_up:  # perhaps over a question, in the course of this request
                raise self.given_up
        return result

    async def _request(self, method: str, params: Json) -> Json:
        asked = params.get("name", method)
        try:
            result = await self.space.in_real_time(self._send(method, self.space.placed(params)))
        except MCPError as error:
            if error.code == types.PARSE_ERROR and TooDeep.caused(error):
                self.refused = TooDeep()
            if self.refused or isinstance(error, ConnectionClosedError | RequestTimeoutError):
                raise self._failure(f"did not answer {asked}", error) from None
            raise ProtocolError(error.code, *self.secrets.hide([error.message, error.data])) from None
        if problem := excess(result):
            raise Unusable(f"the server's answer to {asked} {problem}, which is the limit")
        hidden: Json = self.secrets.hide(result)
        return hidden

    def _failure(self, what: str, error: BaseException) -> Unusable:
        self.errors.seek(0)
        said = self.secrets.hide(self.errors.read()).strip()[-500:]
        why = self.refused.message if self.refused else self.secrets.hide(describe(error))
        problem = f"the server ({self.title}) {what}: {why}"
        return Unusable(problem + (f"; its last output: {said}" if said else ""))


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: Any, refuse: Callable[[ProtocolError], None]) -> None:
        self._stream, self._refuse = stream, refuse

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_BYTES:
                self._refuse(TooLarge(MAX_BYTES))
                raise httpx2.ReadError("the response is too large")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


@asynccontextmanager
async def take_turn(shared: str) -> AsyncIterator[None]:
    """A lock on a file holds across workers and runs, and ends with the process."""
    name = f"sim-{os.getuid()}-{hashlib.sha256(shared.encode()).hexdigest()[:16]}.lock"
    with Path(tempfile.gettempdir(), name).open("w") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                await anyio.sleep(0.02)
        yield
