"""Cancelling, overload, stalled clients, and servers that stop. Speeds are in the benchmarks."""

import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import cutscore
from cutscore_api.v1.accuracy_pb2 import AccuracySpec
from cutscore_api.v1.service_pb2_grpc import CutscoreServiceStub
from tests.servers import running_server, wait_until
from tests.service import wire
from tests.service.wire import OK, ipc, long_call, messages, paused_call, scores, small_call
from tests.support import command, on_posix

SMALL = messages(ipc(scores(100)), 100)
LARGE = messages(ipc(scores(10**6), 10**4), 10**6, AccuracySpec(cuts=[0], examinees=True))
WATCHED = ("--metrics-port=0", "--no-http")


@pytest.fixture(scope="module")
def strict():
    with running_server("--max-calls=2", "--idle-seconds=2", *WATCHED) as running:
        yield running
        assert not running.events("fault")


@pytest.fixture
def server(strict):
    """Every call of a test must have let go of its worker by the end."""
    yield strict
    until_running(strict, 0)


def until_running(server, calls):
    wait_until(lambda: server.metric("cutscore_calls_running") == calls, 10)


def is_listening(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def test_ctrl_c_stops_the_computation(server):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        long_call(server.address, progress=interrupt)


@pytest.mark.parametrize("remote", [False, True])
def test_a_deadline_stops_the_computation(server, remote):
    with pytest.raises(cutscore.DeadlineError, match=r"0\.5 s"):
        long_call(server.address if remote else None, timeout=0.5)


def test_small_calls_and_health_are_answered_while_a_large_call_runs(server):
    answered = []

    def meanwhile(*_):
        answered.extend([small_call(server.address).tables, wire.health(server.address)])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        long_call(server.address, progress=meanwhile)
    assert answered == [small_call(None).tables, "SERVING"]


def test_overload_is_retried_only_for_data_that_can_be_sent_again(server):
    def refusals():
        return sum(event["reason"] == "MAX_CALLS" for event in server.events("call"))

    with (
        paused_call(server.address, SMALL[:1], SMALL[1:]) as (first, resume),
        paused_call(server.address, SMALL[:1]),
        ThreadPoolExecutor() as pool,
    ):
        until_running(server, 2)
        with pytest.raises(cutscore.UnavailableError, match="CUTSCORE_MAX_CALLS, is 2"):
            cutscore.classification_accuracy(iter([scores(5)]), cuts=0, server=server.address)
        assert wait_until(refusals) == 1
        assert wire.health(server.address) == "SERVING"
        patient = pool.submit(small_call, server.address)
        wait_until(lambda: refusals() > 1)
        resume.set()
        assert wire.ending(first) == OK
        assert patient.result().tables == small_call(None).tables


@pytest.mark.parametrize("sent", [0, 2])
def test_a_silent_client_is_dropped(server, sent):
    with paused_call(server.address, SMALL[:sent]) as (responses, _):
        assert wire.ending(responses) == ("DEADLINE_EXCEEDED", "IDLE_SECONDS")


def test_a_slow_client_is_kept_and_hears_from_the_server_meanwhile(server):
    def slowly():
        for message in SMALL:
            time.sleep(1)
            yield message

    with wire.channel_to(server.address) as channel:
        *earlier, last = CutscoreServiceStub(channel).ClassificationAccuracy(slowly())
    assert last.HasField("summary")
    assert sum(response.progress.stage == "Working" for response in earlier) >= 1


def test_a_client_that_never_reads_is_dropped(server):
    with paused_call(server.address, LARGE) as (responses, _):
        until_running(server, 1)
        until_running(server, 0)
        assert wire.ending(responses)[0] == "CANCELLED"


def test_a_client_may_send_everything_before_it_reads(server):
    unsent = LARGE[::-1]

    def requests():
        while unsent:
            yield unsent.pop()

    with wire.channel_to(server.address) as channel:
        responses = CutscoreServiceStub(channel).ClassificationAccuracy(requests())
        wait_until(lambda: not unsent)
        assert wire.ending(responses) == OK


def test_a_failing_source_of_data_gives_its_error_and_no_result(server):
    def batches():
        yield scores(10**5)
        raise OSError("the disk has gone")

    with pytest.raises(OSError, match="the disk has gone"):
        cutscore.classification_accuracy(batches(), cuts=0, server=server.address)


def test_a_call_that_fails_part_way_leaves_none_of_its_data_in_memory(server):
    def resident():
        return psutil.Process(server.process.pid).memory_info().rss

    # The options are refused once the first batch, of 32 MB, is in.
    no_cuts = messages(ipc(scores(4 * 10**6), 2 * 10**6), 4 * 10**6, AccuracySpec())
    before = resident()
    for _ in range(6):
        assert wire.outcome(server.address, no_cuts)[0] == "INVALID_ARGUMENT"
    wait_until(lambda: resident() - before < 64 << 20, 10)


def test_the_watchdog_outlives_a_fault(tmp_path):
    broken = "import gc; gc.collect = None"  # a quiet server collects its garbage
    (tmp_path / "sitecustomize.py").write_text(broken)
    env = {"PYTHONPATH": str(tmp_path)}
    with running_server("--idle-seconds=1", "--no-http", env=env) as server:
        assert wait_until(lambda: server.events("fault"))[0]["kind"] == "TypeError"
        with paused_call(server.address, SMALL[:1], timeout=30) as (responses, _):
            assert wire.ending(responses) == ("DEADLINE_EXCEEDED", "IDLE_SECONDS")


def test_no_call_runs_for_ever():
    with running_server("--max-seconds=3", *WATCHED) as server:
        assert wire.outcome(server.address, SMALL) == OK
        with pytest.raises(cutscore.DeadlineError, match="CUTSCORE_MAX_SECONDS"):
            long_call(server.address)
        until_running(server, 0)


@on_posix
def test_sigterm_lets_calls_finish_and_takes_no_more():
    with running_server(*WATCHED) as server:
        address = server.address
        with paused_call(address, SMALL[:2], SMALL[2:]) as (responses, resume):
            until_running(server, 1)
            server.process.send_signal(signal.SIGTERM)
            # A call that races with the closing of the port may get either answer.
            wait_until(lambda: not is_listening(address))
            assert wire.outcome(address, SMALL)[0] == "UNAVAILABLE"
            resume.set()
            assert wire.ending(responses) == OK
        assert server.process.wait(30) == 0


@on_posix
@pytest.mark.parametrize(("stop", "status"), [("kill", -9), ("terminate", 0)])
def test_a_server_that_goes_mid_call_leaves_an_error_and_no_file(stop, status, tmp_path):
    (data := tmp_path / "data.csv").write_text(
        "x,y\n" + "".join(f"{n},{n % 5}\n" for n in range(3000))
    )
    with running_server("--drain-seconds=0.5", *WATCHED) as server, ThreadPoolExecutor() as pool:
        flags = f"--class y --attribute x --iterations 1000000 --server {server.address}"
        running = pool.submit(command, "oda", data, *flags.split(), "-o", tmp_path / "out.xlsx")
        until_running(server, 1)
        # By the time that it has worked for a while, the client has heard from it.
        begun = server.metric("process_cpu_seconds_total")
        wait_until(lambda: server.metric("process_cpu_seconds_total") > begun + 0.5)
        getattr(server.process, stop)()
        assert server.process.wait(30) == status
        done = running.result()
    assert (done.returncode, done.stdout) == (1, "")
    assert ("was lost during the call" if status else "server is stopping") in done.stderr
    assert list(tmp_path.iterdir()) == [data]
