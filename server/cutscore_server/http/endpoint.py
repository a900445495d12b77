"""One call over HTTP: receives what was submitted, has the service work on it, and answers."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from cutscore_api.errors import CutscoreError
from cutscore_api.v1.service_pb2 import ClassificationAccuracyResponse
from cutscore_server.http.answers import FORMATS, Body, framed, json_line
from cutscore_server.http.decoding import pieces_of
from cutscore_server.http.guard import described
from cutscore_server.http.uploads import Submission, receive_submission
from cutscore_server.service.served_call import POLL_SECONDS, ServedCall
from cutscore_server.service.service import Service

# The formats that begin during long work, and how each writes its progress. That field is the same
# in every analysis's response.
_PROGRESS_WRITERS: dict[str, Callable[[Any], bytes]] = {
    "events": lambda progress: json_line({"progress": progress}),
    "messages": lambda progress: framed(ClassificationAccuracyResponse(progress=progress)),
}


@dataclass(frozen=True)
class CallEndpoint:
    """A class, and not a function that returns a response, as a call lasts until that is sent."""

    service: Service
    rpc: str  # its name in the log and the metrics
    work: Callable[[Submission, ServedCall], Body]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        request_id, connection = request.state.request_id, request.state.connection
        opened = self.service.open_call(request_id, self.rpc, connection.peer, connection.hang_up)
        with opened as call, ExitStack() as waits:
            connection.call = call
            self.service.admit(call, request.headers.get("authorization", ""))
            upload = asyncio.create_task(receive_submission(request, call))
            waits.callback(upload.cancel)
            submission = await _result_of(upload, call)
            form = submission.single("format")

            work = asyncio.wrap_future(call.start(partial(self.work, submission, call)))
            waits.callback(work.cancel)
            gone = asyncio.ensure_future(receive())  # after the body, only a disconnection can come
            gone.add_done_callback(lambda _: call.stop())
            waits.callback(gone.cancel)

            response = await _response(work, call, form)
            await response.stream_response(send)
            call.check()  # so that a stream which ended with an error is recorded as a failure


async def _is_done(step: asyncio.Future[Any]) -> bool:
    await asyncio.wait([step], timeout=POLL_SECONDS)
    return step.done()


async def _result_of(step: asyncio.Future[Any], call: ServedCall) -> Any:
    while not await _is_done(step):
        call.check()
    call.check()
    return step.result()


async def _response(
    work: asyncio.Future[Body], call: ServedCall, form: str | None
) -> StreamingResponse:
    """An error that comes at once has its own status, even if a stream was asked for."""
    if form in _PROGRESS_WRITERS and not await _is_done(work):
        headers = {"X-Accel-Buffering": "no"}  # or nginx holds it back
        return StreamingResponse(_stream(work, call, form), 200, headers, FORMATS[form])
    body = await _result_of(work, call)
    headers = {"Content-Length": str(body.file.seek(0, os.SEEK_END))}
    if body.notes:
        headers["Cutscore-Notes"] = body.notes
    if body.filename:
        headers["Content-Disposition"] = f'attachment; filename="{body.filename}"'
    return StreamingResponse(_pieces(body, call), 200, headers, body.media_type)


async def _stream(work: asyncio.Future[Body], call: ServedCall, form: str) -> AsyncIterator[bytes]:
    try:
        while not work.done():
            if progress := call.take_progress():
                yield _PROGRESS_WRITERS[form](progress._asdict())
            await _is_done(work)
        body = await _result_of(work, call)
    except CutscoreError as error:
        call.stop(error)
        yield json_line(described(error, call.id))
    else:
        async for piece in _pieces(body, call):
            yield piece


async def _pieces(body: Body, call: ServedCall) -> AsyncIterator[bytes]:
    for number, piece in enumerate(pieces_of(body.file)):
        if number:
            await asyncio.sleep(0)  # a quick client must not keep the others waiting
        call.wait_for_client()
        yield piece
