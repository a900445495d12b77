"""Receives a request's options and files. Files wait in memory, or in already unlinked files."""

import asyncio
import os
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO
from urllib.parse import parse_qsl

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import Request

from cutscore._gateway.failures import bad_request
from cutscore_api.errors import no_scratch_space, quoted
from cutscore_api.settings import ServerSettings

_IN_MEMORY_BYTES = 1 << 20
_MOST_FILES = 8
_MOST_FIELD_BYTES = 1 << 20


def spool() -> IO[bytes]:
    return tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=os.environ.get("CUTSCORE_SCRATCH"))


@dataclass(frozen=True)
class Upload:
    name: str  # what the client calls it: for messages, and never opened
    file: IO[bytes]


class Submission:
    def __init__(self, settings: ServerSettings, resources: ExitStack) -> None:
        self.fields: dict[str, list[str]] = defaultdict(list)
        self.files: dict[str, Upload] = {}
        self.size = 0
        self._settings = settings
        self._resources = resources

    async def receive(self, request: Request) -> None:
        self._check_size(int(request.headers.get("content-length", 0)))
        try:
            query = request.scope["query_string"].decode()
            for name, value in parse_qsl(query, keep_blank_values=True, errors="strict"):
                self.add_field(name, value)
            kind, parameters = parse_options_header(request.headers.get("content-type"))
            is_form = kind.lower() == b"multipart/form-data"
            parts = _Parts(self, parameters.get(b"boundary")) if is_form else None
            pieces = request.stream()
            while piece := await self._next(pieces):
                self.size += len(piece)
                self._check_size(self.size)
                if parts:
                    parts.write(piece)
                else:
                    (self.files.get("data") or self.add_file("data", "data")).file.write(piece)
            if parts and not parts.is_complete:
                raise bad_request("The multipart body stops before its closing boundary.")
            for upload in self.files.values():
                upload.file.seek(0)
        except TimeoutError:
            raise self._settings.silent_too_long() from None
        except UnicodeError:
            raise bad_request("Options and their names must be in UTF-8.") from None
        except FormParserError:
            raise bad_request("The body is not the multipart form that its type says.") from None
        except OSError as error:
            raise no_scratch_space(error) from None

    async def _next(self, pieces: AsyncIterator[bytes]) -> bytes:
        async with asyncio.timeout(self._settings.idle_seconds):
            return await anext(pieces)

    def add_field(self, name: str, value: str) -> None:
        self.fields[name.replace("-", "_")].append(value)

    def add_file(self, name: str, filename: str) -> Upload:
        if name in self.files or len(self.files) == _MOST_FILES:
            raise bad_request(f"The file {quoted(name)} is one too many. Send each input once.")
        self.files[name] = Upload(filename, self._resources.enter_context(spool()))
        return self.files[name]

    def _check_size(self, size: int) -> None:
        self._settings.limits.check("max_bytes", size)
        self._settings.limits.check("max_scratch_bytes", size)


class _Parts:
    """Sorts a multipart body into files, which have a file name, and options."""

    def __init__(self, submission: Submission, boundary: bytes | None) -> None:
        if not boundary:
            raise bad_request("The multipart content type has no boundary.")
        self.is_complete = False
        self._submission = submission
        self._field_bytes = 0
        self._header, self._text = bytearray(), bytearray()
        self._name, self._disposition = "", b""
        self._file: IO[bytes] | None = None
        self.write = MultipartParser(
            boundary,
            {
                "on_header_field": self._on_header_text,
                "on_header_value": self._on_header_text,
                "on_header_end": self._on_header_end,
                "on_headers_finished": self._on_headers_finished,
                "on_part_data": self._on_part_data,
                "on_part_end": self._on_part_end,
                "on_end": lambda: setattr(self, "is_complete", True),
            },
        ).write

    def _count(self, size: int) -> None:
        self._field_bytes += size
        if self._field_bytes > _MOST_FIELD_BYTES:
            raise bad_request("The options are too long. A table must be a part with a file name.")

    def _on_header_text(self, data: bytes, start: int, end: int) -> None:
        self._count(end - start)
        self._header += data[start:end]

    def _on_header_end(self) -> None:
        if self._header.lower().startswith(wanted := b"content-disposition"):
            self._disposition = bytes(self._header[len(wanted) :])
        self._header.clear()

    def _on_headers_finished(self) -> None:
        _, parameters = parse_options_header(self._disposition)
        self._name, self._disposition, self._file = parameters.get(b"name", b"").decode(), b"", None
        self._count(1)
        if b"filename" in parameters:
            filename = parameters[b"filename"].decode(errors="replace")[-100:] or self._name
            self._file = self._submission.add_file(self._name, filename).file

    def _on_part_data(self, data: bytes, start: int, end: int) -> None:
        if self._file is not None:
            self._file.write(memoryview(data)[start:end])
        else:
            self._count(end - start)
            self._text += data[start:end]

    def _on_part_end(self) -> None:
        if self._file is None:
            self._submission.add_field(self._name, self._text.decode())
            self._text.clear()
