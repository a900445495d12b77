"""Makes a call over gRPC."""

import os
import random
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import grpc
import pyarrow as pa
from google.rpc import error_details_pb2
from grpc_status import rpc_status

from cutscore._connection import Connection
from cutscore._request import Request
from cutscore._result import Result
from cutscore_api import errors
from cutscore_api.keepalive import keepalive
from cutscore_api.options import SERVICE, Analysis
from cutscore_api.progress import OnProgress, Progress
from cutscore_api.streams import CHUNK_BYTES, bundles, sliced
from cutscore_api.v1.common_pb2 import End, File
from cutscore_formats.frames import Batches
from cutscore_server.settings import file_bytes, is_loopback

# Waits before each retry. A busy server is worth a longer wait than one that does not answer.
_RETRY_SECONDS = (0.05, 0.2, 0.5)
_BUSY_RETRY_SECONDS = (*_RETRY_SECONDS, 1, 2, 4, 8)
_GONE = ("CONNECTION_LOST", "STOPPING")
# A server that leaves a ping unanswered for this long is taken to be lost.
SILENCE_SECONDS = 60.0
_NARROW_FROM_ROWS = 4096
# grpc tells why a connection failed only in words, so the advice goes by whether TLS was tried.
_ADVICE = {
    False: "Check the TLS settings, and the port: gRPC's is usually the one before HTTP's.",
    True: "If its certificate is not trusted, give its signer's as `ca_file`.",
}

# glibc keeps freed memory up to twice the largest block that it has seen freed. Without this
# one, whose pages are never touched, every message's copies would fault theirs in afresh.
bytes(16 * CHUNK_BYTES)


def run(request: Request, connection: Connection, progress: OnProgress) -> Result:
    replayable = all(table.replayable for table in request.tables.values())
    deadline = None if connection.timeout is None else time.monotonic() + connection.timeout
    retries = 0
    told: errors.UnavailableError | None = None
    while True:
        try:
            return _attempt(request, connection, deadline, progress)
        except errors.UnavailableError as error:
            busy = error.reason == "MAX_CALLS"
            waits = _BUSY_RETRY_SECONDS if busy else _RETRY_SECONDS
            if not busy:
                _channel.cache_clear()  # a failed channel waits a long time before it reconnects
            # A server that went away during the call is not reported as never started.
            if not (told and told.reason in _GONE and error.reason == "UNREACHABLE"):
                told = error
            if not replayable or retries >= len(waits):
                raise told from None
            # The system's generator, so that a user's seeded one is left alone.
            wait = waits[retries] * random.SystemRandom().uniform(0.5, 1)
            if deadline is not None and time.monotonic() + wait > deadline:
                raise told from None
            time.sleep(wait)
            retries += 1


def _attempt(
    request: Request, connection: Connection, deadline: float | None, progress: OnProgress
) -> Result:
    analysis = request.analysis
    metadata = _authorization(connection)
    where = (connection.ca_file, connection.cert_file, connection.key_file)
    channel = _channel(str(connection.server), connection.tls, *where, os.getpid())
    failures: list[BaseException] = []
    responses = _begun(channel, request, _messages(request, failures), deadline, metadata)
    received: dict[str, bytearray] = defaultdict(bytearray)
    result, was_accepted = None, False
    try:
        for response in responses:
            was_accepted = True
            if response.HasField("progress"):
                progress(Progress(*(getattr(response.progress, n) for n in Progress._fields)))
            for chunk in response.chunks:
                received[chunk.name] += chunk.ipc
            if response.HasField("summary"):  # decoded while the status is on its way
                result = _result(analysis, received, response)
    except grpc.RpcError as failure:
        raise failures[0] if failures else _translated(failure, connection, was_accepted) from None
    finally:
        responses.cancel()  # on Ctrl-C, stops the work on the server
    if result is None:
        raise errors.UnavailableError("INCOMPLETE_ANSWER", "The server's answer was cut off.")
    return result


def _begun(
    channel: grpc.Channel,
    request: Request,
    messages: Iterator[Any],
    deadline: float | None,
    metadata: Any,
) -> Any:
    """A request of one message goes as a unary one: the same on the wire, with a thread fewer."""
    analysis = request.analysis
    method = (
        f"/{SERVICE}/{analysis.rpc}",
        analysis.request_type.SerializeToString,
        analysis.response_type.FromString,
    )
    # Only tables in memory are looked at here: no deadline could end the wait for a stream.
    at_hand = all(table.rows is not None for table in request.tables.values())
    first = list(islice(messages, at_hand))
    timeout = None if deadline is None else deadline - time.monotonic()
    if first and first[0].HasField("end"):
        return channel.unary_stream(*method)(first[0], timeout, metadata)
    return channel.stream_stream(*method)(chain(first, messages), timeout, metadata)


def _result(analysis: Analysis, received: dict[str, bytearray], last: Any) -> Result | None:
    tables = {
        name: pa.ipc.open_stream(pa.py_buffer(ipc)).read_all() for name, ipc in received.items()
    }
    counts = {count.name: count.rows for count in last.summary.row_counts}
    if not counts or counts != {name: table.num_rows for name, table in tables.items()}:
        return None
    return Result.of(analysis, tables, last.summary, last.settings)


def _messages(request: Request, failures: list[BaseException]) -> Iterator[Any]:
    """Runs on grpc's thread. A failure to read the data leaves out `end`, which voids the call."""
    end = End()
    tables = {name: _batches_to_send(table) for name, table in request.tables.items()}
    files = [File(name=name, content=content) for name, content in request.files.items()]
    opening = {"spec": request.spec, "files": files}
    try:
        for bundle, is_last in bundles(tables, end.row_counts):
            yield request.analysis.request_type(
                **opening, chunks=bundle, end=end if is_last else None
            )
            opening = {}
    except Exception as failure:
        failures.append(failure)


def _batches_to_send(table: Batches) -> Iterator[pa.RecordBatch]:
    """Responses usually come as 64-bit numbers, and take an eighth of the time to send as bytes."""
    hopeless: set[int] = set()
    for batch in sliced(table.open()):
        is_worth_it = batch.num_rows >= _NARROW_FROM_ROWS and len(hopeless) < batch.num_columns
        yield _narrowed(batch, hopeless) if is_worth_it else batch


def _narrowed(batch: pa.RecordBatch, hopeless: set[int]) -> pa.RecordBatch:
    """Adds to `hopeless` each column that does not fit in a byte, so that it is not tried again."""
    fields, arrays = list(batch.schema), batch.columns
    for index, field in enumerate(fields):
        if index not in hopeless and field.type in (pa.int64(), pa.int32(), pa.float64()):
            with suppress(pa.ArrowInvalid):
                arrays[index] = arrays[index].cast(pa.int8())
                fields[index] = field.with_type(pa.int8())
                continue
        hopeless.add(index)
    return pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields))


def _is_local(server: str) -> bool:
    return is_loopback(server.rpartition(":")[0] or server)


def _authorization(connection: Connection) -> tuple[tuple[str, str], ...]:
    token = (connection.token or "").strip()
    if not token:
        return ()
    if not (connection.tls or _is_local(str(connection.server))):
        raise errors.AuthenticationError(
            "TOKEN_IN_CLEAR",
            f"The token would travel to {connection.server} unencrypted. Set `tls` or `ca_file`.",
        )
    if not (token.isascii() and token.isprintable()):
        raise errors.AuthenticationError("BAD_TOKEN", "A token is one line of ASCII text.")
    return (("authorization", f"Bearer {token}"),)


@lru_cache(maxsize=16)
def _channel(
    server: str, tls: bool, ca: str | None, cert: str | None, key: str | None, _process: int
) -> grpc.Channel:
    if "://" in server and not server.startswith("dns:"):
        raise errors.bad_option("server", "`server` is the gRPC address as host:port, not a URL.")
    options = [
        ("grpc.max_receive_message_length", -1),
        ("grpc.use_local_subchannel_pool", 1),
        # grpc's own retries hold a copy of what is sent, and can hang as a server stops.
        ("grpc.enable_retries", 0),
        ("grpc.enable_http_proxy", int(not _is_local(server))),
        *keepalive(SILENCE_SECONDS),
    ]
    if not tls:
        return grpc.insecure_channel(server, options)
    credentials = grpc.ssl_channel_credentials(
        file_bytes(ca, "ca_file"), file_bytes(key, "key_file"), file_bytes(cert, "cert_file")
    )
    return grpc.secure_channel(server, credentials, options)


def _translated(failure: Any, connection: Connection, was_accepted: bool) -> errors.CutscoreError:
    code, words = failure.code().name, failure.details() or ""
    status = rpc_status.from_call(failure)
    info = error_details_pb2.ErrorInfo()
    if status and any(detail.Unpack(info) for detail in status.details):
        details: dict[str, Any] = {name: info.metadata.get(name) for name in errors.DETAILS}
        details["row"] = details["row"] and int(details["row"])
        return errors.error_class(code)(info.reason, words, **details)
    if code == "DEADLINE_EXCEEDED":
        return errors.deadline_passed(connection.timeout or 0)
    # A server that stops, or a proxy that loses it, resets the stream with one of these.
    if code in ("UNAVAILABLE", "CANCELLED", "INTERNAL", "UNKNOWN"):
        if was_accepted:
            return errors.UnavailableError(
                "CONNECTION_LOST",
                f"The server at {connection.server} was lost during the call: it stopped, or the "
                f"network failed. Its log may say why. ({words})",
            )
        return errors.UnavailableError(
            "UNREACHABLE",
            f"No answer from a Cutscore server at {connection.server}. Start one with "
            f"'cutscore serve' if none is running. {_ADVICE[connection.tls]} ({words})",
        )
    return errors.error_class(code)(code, f"{connection.server} answered {code}: {words}")
