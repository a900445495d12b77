"""A client that leaves, or a time limit, ends each step of the gateway's own work."""

import gzip
import io
import socket
import time
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pyarrow as pa
import pyreadstat
import pytest
from python_calamine import CalamineWorkbook

from tests.files.saving import arrow_stream
from tests.gateway.client import (
    LONG_CALL,
    LONG_DATA,
    OK,
    SMALL_CALL,
    Reply,
    begin,
    decoders,
    response_on,
    send,
    settled,
)
from tests.servers import running_server, wait_until

EACH = f"{SMALL_CALL}&examinees=true&format="
THETA = np.random.default_rng(1).normal(size=40_000)
# Enough examinees for an answer to be written in several pieces.
SCORES = arrow_stream(pa.table({"theta": THETA, "se": np.full_like(THETA, 0.3)}))
TALL = b"theta,se\n" + b"0.5,0.3\n" * 400_000
PACKED = gzip.compress(TALL)


@contextmanager
def frozen_child(server):
    """The process that reads an upload, which can then end only by being killed."""
    [child] = wait_until(lambda: decoders(server))
    child.suspend()
    try:
        yield child
    finally:
        with suppress(psutil.NoSuchProcess):
            child.kill()


@pytest.fixture(scope="module")
def single():
    with running_server("--max-calls=1", "--metrics-port=0") as running:
        yield running
        assert not running.events("fault")


@pytest.fixture
def alone(single):
    assert settled(single).outcome == OK
    return single


def _processor_seconds(server):
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


def _wide(rows):
    names = b"".join(b",c%d" % number for number in range(15_000))
    return b"theta,se%s\n" % names + b"1,1%s\n" % (b",1" * 15_000) * rows


def _examinees(rows):
    return arrow_stream(pa.table({"theta": np.resize(THETA, rows), "se": np.full(rows, 0.3)}))


# Requests that spend most of their time in one of the gateway's own steps.
SLOW_STEPS = {
    "reading text": (SMALL_CALL, lambda: _wide(2400)),
    "writing an answer": (f"{EACH}xlsx", lambda: _examinees(500_000)),
}


@pytest.mark.parametrize("name", SLOW_STEPS)
def test_work_is_left_undone_for_a_client_that_has_left(alone, name):
    path, body = SLOW_STEPS[name][0], SLOW_STEPS[name][1]()
    before = _processor_seconds(alone)
    assert send(alone, path, body).outcome == OK
    whole, before = _processor_seconds(alone) - before, _processor_seconds(alone)
    with begin(alone, path, body):
        wait_until(lambda: _processor_seconds(alone) - before > 0.25 * whole)
    wait_until(lambda: alone.metric("cutscore_calls_running") == 0)
    assert _processor_seconds(alone) - before < 0.8 * whole


def test_a_process_is_killed_when_its_client_leaves(alone):
    with begin(alone, "/v1/columns", PACKED) as connection, frozen_child(alone) as child:
        assert send(alone, "/healthz", method="GET").outcome == OK
        assert send(alone).outcome == (503, "MAX_CALLS")
        connection.close()
        wait_until(lambda: not child.is_running())
    assert settled(alone).outcome == OK


def test_a_request_sent_ahead_does_not_hide_that_the_client_left(alone):
    with begin(alone, f"{LONG_CALL}&format=events", LONG_DATA) as connection:
        with response_on(connection) as response:
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert b"progress" in response.readline()
        # Half closed, so that no failed write of progress can give the client away.
        connection.shutdown(socket.SHUT_WR)
        [ended] = wait_until(lambda: [e for e in alone.events("http") if e["path"] == "/v1/oda"])
    assert ended["reason"] == "CANCELLED"


def test_a_request_sent_ahead_is_dropped_and_the_first_is_answered(alone):
    with begin(alone, SMALL_CALL, PACKED) as connection:
        with frozen_child(alone) as child:
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            time.sleep(0.3)
            child.resume()
            assert Reply.of(response_on(connection)).outcome == OK
        assert connection.recv(1) == b""


def test_an_answer_is_not_sent_on_to_a_client_that_has_left(alone):
    answered = len(alone.events("http"))
    with begin(alone, f"{EACH}json", TALL) as connection:
        response_on(connection).close()
    last = wait_until(
        lambda: [e for e in alone.events("http")[answered:] if e["bytes"] == len(TALL)]
    )
    assert (last[0]["status"], last[0]["reason"]) == (200, "CANCELLED")


def test_a_process_is_killed_at_the_time_limit():
    with (
        running_server("--max-seconds=2") as server,
        begin(server, SMALL_CALL, PACKED) as connection,
        frozen_child(server) as child,
    ):
        assert Reply.of(response_on(connection)).outcome == (408, "MAX_SECONDS")
        wait_until(lambda: not child.is_running())


def _theta_in_workbook(file):
    book = CalamineWorkbook.from_filelike(file)
    header, *rows = book.get_sheet_by_name("examinees", load_merged_cells=False).to_python()
    return [row[header.index("theta")] for row in rows]


READERS = {
    "xlsx": _theta_in_workbook,
    "sav": lambda file: pyreadstat.read_sav(file, output_format="dict")[0]["theta"],
    "xpt": lambda file: pyreadstat.read_xport(file, output_format="dict")[0]["theta"],
}


@pytest.mark.parametrize("form", READERS)
def test_an_answer_of_many_pieces_is_whole(server, form):
    assert READERS[form](io.BytesIO(send(server, EACH + form, SCORES).body)) == THETA.tolist()


def test_an_answer_keeps_to_the_scratch_space():
    # The analysis's own copy of these rows is under the limit, and their padded text is not.
    body = b"theta,se,id\n0,1,%s\n" % (b"x" * 5000) + b"0,1,y\n" * 1000
    with running_server("--max-scratch-bytes=1000000", warm=False) as server:
        assert send(server, f"{EACH}parquet&id=id", body).outcome == OK
        assert send(server, f"{EACH}xpt&id=id", body).outcome == (413, "MAX_SCRATCH_BYTES")
