"""Both sides of each limit."""

import io
import sys
import threading
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack

import numpy as np
import psutil
import pyarrow as pa
import pytest
from pyarrow import feather

import cutscore
from tests.accuracy.simulate import analyse, as_long, as_table, make_answers, make_items
from tests.gateway.client import send
from tests.servers import running_server, wait_until
from tests.service.wire import OK, ending, ipc, messages, outcome, paused_call, scores
from tests.support import row

ITEMS = make_items(np.random.default_rng(0), 10)


def answers(examinees, items=ITEMS):
    return make_answers(np.random.default_rng(1), items, np.linspace(-2, 2, examinees))


def rudner(data, server, **options):
    return cutscore.classification_accuracy(data, cuts=0, server=server, **options)


def with_columns(count, server):
    return rudner({f"x{n}": [0] for n in range(count - 2)} | scores(1).to_pydict(), server)


def in_groups(count, server):
    return rudner(scores(count).append_column("g", [np.arange(count)]), server, group="g")


def in_long_form(rows, server):
    long = as_long(ITEMS, answers(200))[:rows]
    return analyse(long, ITEMS, cuts=0, long=["id", "item", "x"], server=server)


def with_long_ids(rows, server):
    return rudner(scores(rows).append_column("id", pa.repeat("x" * 1000, rows)), server)


def sent_back(rows, server):
    return rudner(scores(rows), server, examinees=True)


def swept(rows, server):
    return rudner(scores(rows), server, sweep=(-2, 2, 0.1))


@pytest.mark.parametrize(
    ("name", "limit", "call", "within", "past"),
    [
        ("rows", 1000, lambda rows, server: rudner(scores(rows), server), 1000, 1001),
        ("columns", 30, with_columns, 30, 31),
        ("groups", 40, in_groups, 40, 41),
        ("held_rows", 1500, in_long_form, 1500, 1501),
        ("held_bytes", 10**7, with_long_ids, 9_000, 10_000),
        ("scratch_bytes", 10**6, sent_back, 10_000, 20_000),
        ("work", 2 * 10**7, swept, 50_000, 100_000),
    ],
)
def test_a_limit_admits_up_to_itself_and_names_itself(name, limit, call, within, past, monkeypatch):
    variable = f"CUTSCORE_MAX_{name.upper()}"
    monkeypatch.setenv(variable, str(limit))
    with running_server("--no-http", warm=False) as server:
        for address in (None, server.address):
            assert call(within, address).tables["summary"].num_rows
            with pytest.raises(cutscore.LimitError, match=f"{variable}, is {limit:,}"):
                call(past, address)


def test_limits_on_bytes():
    flags = "--max-bytes=100000", "--max-batch-bytes=16000"
    with running_server(*flags, "--no-http", warm=False) as server:

        def sent(rows, batch):
            return outcome(server.address, messages(ipc(scores(rows), batch), rows))

        assert sent(6000, 1000) == OK
        assert sent(6000, 1001) == ("RESOURCE_EXHAUSTED", "MAX_BATCH_BYTES")
        assert sent(6250, 1000) == ("RESOURCE_EXHAUSTED", "MAX_BYTES")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits another process's files")
def test_a_full_disk_is_named_and_the_call_gives_up_its_place():
    # Each attribute's predictions are small enough to wait in the file's buffer.
    data = {f"{n:01000}": [1, 2] for n in range(3000)} | {"y": [0, 1]}
    options = {"class_": "y", "iterations": 0, "predictions": True}
    with running_server("--no-http", "--max-calls=1", "--metrics-port=0") as server:
        psutil.Process(server.process.pid).rlimit(psutil.RLIMIT_FSIZE, (9 << 20, 9 << 20))
        with pytest.raises(cutscore.LimitError, match="scratch folder cannot be written"):
            cutscore.optimal_discriminant(data, server=server.address, **options)
        wait_until(lambda: server.metric("cutscore_calls_running") == 0, 10)
        assert row(rudner(scores(10), server.address), "summary")["n"] == 10


def test_the_defaults_admit_what_users_bring(server):
    result = rudner([scores(10**6)] * 50, server.address)
    assert row(result, "summary")["n"] == 50_000_000
    items = make_items(np.random.default_rng(2), 2000)
    data = as_table(items, answers(500, items))
    result = analyse(data, items, cuts=0, method="latent", server=server.address)
    assert row(result, "summary")["accuracy"] > 0.98


def test_a_call_too_large_for_the_server_is_refused_before_it_takes_the_memory():
    def held(millions):
        random = np.random.default_rng(0)
        pieces = (
            pa.table(
                {"x": random.random(10**6), "y": np.arange(10**6) % 2, "w": random.random(10**6)}
            )
            for _ in range(millions)
        )
        options = {"class_": "y", "weight": "w", "loo": True, "iterations": 0}
        return cutscore.optimal_discriminant(pieces, server=server.address, **options)

    limit, small = 600 << 20, messages(ipc(scores(100)), 100)
    with running_server(f"--max-memory-bytes={limit}") as server, ExitStack() as stack:
        process = psutil.Process(server.process.pid)
        at_rest = peak = process.memory_info().rss
        others = [
            stack.enter_context(paused_call(server.address, small[:1], small[1:])) for _ in range(8)
        ]
        large = stack.enter_context(ThreadPoolExecutor()).submit(held, 12)
        while not wait([large], 0.005).done:
            peak = max(peak, process.memory_info().rss)
        with pytest.raises(cutscore.LimitError, match="CUTSCORE_MAX_MEMORY_BYTES, of 629,145,600"):
            large.result()
        assert peak < max(limit, at_rest + (200 << 20))  # a server that has compiled rests higher
        # What the process that reads an upload takes counts too.
        column, packed = pa.repeat(0.5, 28 * 10**6), io.BytesIO()
        feather.write_feather(
            pa.table({"theta": column, "se": column}), packed, "zstd", chunksize=len(column)
        )
        assert send(server, body=packed.getvalue()).outcome == (413, "MAX_MEMORY_BYTES")
        for responses, resume in others:
            resume.set()
            assert ending(responses) == OK


def test_a_call_that_would_fit_alone_is_told_to_try_again():
    rows = 5 * 10**6  # 64 bytes each at work, so that one such call fits and two do not
    data = pa.table({"x": np.arange(rows) % 7 * 0.1, "y": np.arange(rows) % 2 + 0.5})
    sent, resume = threading.Event(), threading.Event()

    def paused():
        yield data
        yield data.slice(0, 200_000)
        sent.set()
        resume.wait(60)

    def fit(stream):
        return cutscore.optimal_discriminant(stream, class_="y", iterations=0, server=address)

    with running_server("--no-http") as warm:
        limit = psutil.Process(warm.process.pid).memory_info().rss + 90 * rows
    with running_server(f"--max-memory-bytes={limit}") as server, ThreadPoolExecutor() as pool:
        address = server.address
        first = pool.submit(fit, paused())
        assert sent.wait(60)
        second = pool.submit(fit, iter([data]))
        wait([first, second], 60, FIRST_COMPLETED)
        resume.set()
        [refusal] = filter(None, (first.exception(), second.exception()))
        assert isinstance(refusal, cutscore.UnavailableError)
        assert "With other calls" in refusal.message
