"""Receives a request's options and files. Files wait in memory, or in already unlinked files."""

from collections.abc import AsyncGenerator, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any, BinaryIO, cast
from urllib.parse import parse_qsl

from python_multipart.multipart import parse_options_header
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from cutscore_api.errors import (
    CutscoreError,
    InputError,
    bad_option,
    cancelled,
    no_scratch_space,
    quoted,
)
from cutscore_api.metadata import from_file
from cutscore_formats.options import ReadOptions, options_by_input
from cutscore_server.http.decoding import decode, scratch_file
from cutscore_server.service.served_call import Batches, ServedCall

_MOST_FILES, _MOST_FIELDS, _MOST_FIELD_BYTES = 16, 20_000, 1 << 20
_TAIL_BYTES = 4096  # of a form, in which its closing boundary must be
Parts = list[tuple[str, str | UploadFile]]


def _bad_request(message: str) -> InputError:
    return InputError("BAD_REQUEST", message)


class Submission:
    """What a client has sent: each option's texts, and each input's file."""

    def __init__(self, parts: Parts) -> None:
        self.fields: dict[str, list[str]] = {}
        self.files: dict[str, UploadFile] = {}
        for name, value in parts:
            if isinstance(value, str):
                self.fields.setdefault(name.replace("-", "_"), []).append(value)
            elif self.files.setdefault(name, value) is not value:
                raise _bad_request(f"The file {quoted(name)} came twice. Send each input once.")

    def single(self, name: str) -> str | None:
        if len(given := self.fields.get(name, [])) > 1:
            raise bad_option(name, f"`{name}` takes one value, and was given {len(given)}.")
        return given[0] if given else None

    def tables(
        self, names: list[str], call: ServedCall, is_preview: bool = False
    ) -> Iterator[tuple[str, Batches]]:
        """Each file's batches, in the order of `names`. None is decoded until it is read."""
        for name in self.files.keys() - names:
            raise _bad_request(f"No input is named {quoted(name)}. There are: {', '.join(names)}.")
        how = options_by_input(self.fields, self.files)
        for name in sorted(self.files, key=names.index):
            options = replace(
                how[name], is_preview=is_preview, limits=call.limits, check=call.check
            )
            yield name, _decode(name, self.files[name], options, call)


def _decode(name: str, upload: UploadFile, options: ReadOptions, call: ServedCall) -> Batches:
    """An error says which input could not be read."""
    # A client whose table was never a file, such as R, sends it under the input's own name.
    shown = upload.filename or name
    try:
        batches = decode(upload.file, shown, options, call.note_child)
        with closing(cast("Generator[Any, None, None]", batches)):
            yield from batches if shown == name else from_file(batches, shown)
    except CutscoreError as error:
        error.table = error.table or name
        raise


async def receive_submission(request: Request, call: ServedCall) -> Submission:
    for limit in ("max_bytes", "max_scratch_bytes"):
        call.limits.check(limit, int(request.headers.get("content-length", 0)))
    try:
        # Starlette's own `query_params` would let a byte that is not UTF-8 pass as U+FFFD.
        query = request.scope["query_string"].decode()
        in_query = parse_qsl(query, keep_blank_values=True, errors="strict")
        kind, parameters = parse_options_header(request.headers.get("content-type"))
        if kind.lower() == b"multipart/form-data":
            in_body = await _receive_form(request, parameters.get(b"boundary", b""), call)
        else:
            in_body = await _receive_file(request, call)
    except UnicodeError:
        raise _bad_request("Options and their names must be in UTF-8.") from None
    except MultiPartException as error:
        raise _bad_request(f"The multipart form cannot be used. {error.message}") from None
    except ClientDisconnect:
        raise cancelled() from None
    except OSError as error:
        raise no_scratch_space(error) from None
    return Submission([*in_query, *in_body])


async def _pieces(request: Request, call: ServedCall) -> AsyncGenerator[bytes, None]:
    async for piece in request.stream():
        call.count_bytes(len(piece))
        call.limits.check("max_scratch_bytes", call.bytes)
        yield piece
        call.wait_for_client()


async def _receive_file(request: Request, call: ServedCall) -> Parts:
    file = call.resources.enter_context(scratch_file())
    async for piece in _pieces(request, call):
        file.write(piece)
    file.flush()
    return [("data", UploadFile(cast(BinaryIO, file)))] if call.bytes else []


async def _receive_form(request: Request, boundary: bytes, call: ServedCall) -> Parts:
    """Starlette limits each field but not their sum, and drops an unfinished part in silence."""

    async def checked_pieces() -> AsyncGenerator[bytes, None]:
        tail = b""
        async for piece in _pieces(request, call):
            tail = (tail + piece[-_TAIL_BYTES:])[-_TAIL_BYTES:]
            yield piece
            texts = (name + text for name, text in parser.items if isinstance(text, str))
            if sum(map(len, texts)) > _MOST_FIELD_BYTES:
                raise MultiPartException("Its options are too long. A table needs a file name.")
        if b"--" + boundary + b"--" not in tail:
            raise MultiPartException("It stops before its closing boundary.")

    parser = MultiPartParser(
        request.headers, checked_pieces(), max_files=_MOST_FILES, max_fields=_MOST_FIELDS
    )
    parts = (await parser.parse()).multi_items()
    for _, part in parts:
        if isinstance(part, UploadFile):
            call.resources.enter_context(part.file)
    return parts
