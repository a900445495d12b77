"""Logs, metrics, warm kernels, a locked-down host, and replicas behind nginx."""

import json
import os
import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.request import urlopen

import pytest

import cutscore
from tests.gateway.client import SCORES, send
from tests.servers import CUTSCORE, running_server, wait_until
from tests.service import wire
from tests.service.wire import ipc, messages, scores, small_call
from tests.support import ROOT, certificate, program

UNKNOWN_OPTION = ("INVALID_ARGUMENT", "UNKNOWN_OPTION")


def test_each_call_is_logged_under_its_id_and_counted():
    with running_server(env={"CUTSCORE_METRICS_PORT": "0"}) as server:
        assert wire.health(server.address) == "SERVING"
        requests = messages(ipc(scores(70)), 70)
        with wire.channel_to(server.address) as channel:
            stub = wire.CutscoreServiceStub(channel)
            first, *_ = stub.ClassificationAccuracy(iter(requests))
        with pytest.raises(cutscore.DeadlineError):
            wire.long_call(server.address, timeout=0.5)
        wait_until(lambda: len(server.events("call")) == 2)
        done, cancelled = server.events("call")
        assert (done["request_id"], done["status"]) == (first.accepted.request_id, "OK")
        assert (done["rows"], cancelled["status"]) == (70, "CANCELLED")
        assert all(json.loads(line)["time"] for line in server.log_text.splitlines())
        assert server.metric('cutscore_calls_total{rpc="ClassificationAccuracy",status="OK"}') == 1
        assert server.metric('cutscore_rows_total{rpc="ClassificationAccuracy"}') == 70


def test_a_call_over_http_is_logged_and_counted_alike():
    with running_server("--metrics-port=0", warm=False) as server:
        good, bad = send(server, body=b"theta,se\n0,1\n1,1\n"), send(server, "/v1/accuracy?cut=0")
        wait_until(lambda: len(server.events("http")) == 2)
        facts = ("request_id", "rpc", "status", "reason", "rows")
        assert [[call[name] for name in facts] for call in server.events("call")] == [
            [good.headers["X-Request-ID"], "ClassificationAccuracy", "OK", None, 2],
            [bad.headers["X-Request-ID"], "ClassificationAccuracy", *UNKNOWN_OPTION, 0],
        ]
        assert server.metric('cutscore_calls_total{rpc="ClassificationAccuracy"') == 2
        assert server.metric("cutscore_bytes_total") == 17 + len(SCORES)


def test_warming_up_leaves_no_kernel_to_compile():
    check = """
import gc
from numba.core.dispatcher import Dispatcher
from cutscore_server.warm_up import warm_up
warm_up(lambda: False)
kernels = [k for k in gc.get_objects() if isinstance(k, Dispatcher)]
warm = [len(k.signatures) for k in kernels]
from contextlib import suppress
from cutscore import CutscoreError
from tests.service.test_any_spec import odd_call
for seed in range(600):
    call, data, options = odd_call(seed)
    with suppress(CutscoreError):
        call(data, **options)
assert sum(warm) > 30
print([k.py_func.__name__ for k, n in zip(kernels, warm) if len(k.signatures) > n], end="")
"""
    done = subprocess.run([sys.executable, "-c", check], cwd=ROOT, capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("[]", 0), done.stderr


@pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0,
    reason="a read-only file system needs root on Linux",
)
def test_it_runs_unprivileged_on_a_read_only_file_system(tmp_path):
    # In a mount namespace of its own. The one capability lets it read a Python under /root.
    locked_down = """
for mount in $(findmnt -rno TARGET); do mount -o remount,bind,ro "$mount" 2>/dev/null; done
test ! -w / && test ! -w /tmp && exec setpriv --reuid=65534 --regid=65534 --clear-groups \
  --inh-caps=+dac_read_search --ambient-caps=+dac_read_search "$@"
"""
    launcher = [program("unshare"), "--mount", "sh", "-c", locked_down, "sh", CUTSCORE]
    with running_server(command=launcher, warm=False) as server:
        assert wire.health(server.address) == "NOT_SERVING"  # with no cache, it must compile
        assert small_call(server.address).tables == small_call(None).tables
        with urlopen(f"{server.url}/v1/accuracy?cuts=0", b"theta,se\n0,1\n") as answer:
            assert json.load(answer)["tables"]["summary"][0]["accuracy"] == pytest.approx(0.5)
        with pytest.raises(cutscore.LimitError, match="CUTSCORE_SCRATCH"):
            cutscore.classification_accuracy(
                scores(10**6), cuts=0, examinees=True, server=server.address
            )


@contextmanager
def nginx_before(replicas, cert, key, folder):
    """The shipped configuration, with only its ports and files changed."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    changes = {
        "listen 443": f"listen {address}",
        "/etc/cutscore/cert.pem": cert,
        "/etc/cutscore/key.pem": key,
    }
    for port, replica in zip((50061, 50071), replicas, strict=True):
        changes[f"127.0.0.1:{port}"] = replica.address
        changes[f"127.0.0.1:{port + 1}"] = replica.url.removeprefix("http://")
    site = (ROOT / "examples/deploy/nginx.conf").read_text()
    for old, new in changes.items():
        site = site.replace(old, str(new))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (config := folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ {scratch} {site} }}"
    )
    with subprocess.Popen([program("nginx"), "-e", folder / "errors", "-c", config]) as nginx:
        try:
            wait_until((folder / "pid").exists)
            yield address
        finally:
            nginx.kill()


@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_no_answer_is_lost_when_a_replica_behind_nginx_stops(stop, tmp_path):
    cert, key = certificate(tmp_path, "proxy")
    data = [scores(rows) for rows in (100, 200_000)]
    wanted = [cutscore.classification_accuracy(table, cuts=0).tables for table in data]
    finished = threading.Event()

    def client(address, place):
        answers = []
        while not finished.is_set() and len(answers) < 5000:
            result = cutscore.classification_accuracy(
                data[place], cuts=0, server=address, ca_file=cert
            )
            answers.append(result.tables == wanted[place])
        return answers

    with (
        running_server("--behind-proxy") as first,
        running_server("--behind-proxy") as second,
        nginx_before([first, second], cert, key, tmp_path) as address,
        ThreadPoolExecutor() as pool,
    ):
        clients = [pool.submit(client, address, n % 2) for n in range(6)]
        try:
            wait_until(lambda: min(len(r.events("call")) for r in (first, second)) > 30)
            getattr(first.process, stop)()
            first.process.wait(30)
            served = len(second.events("call"))
            wait_until(lambda: len(second.events("call")) > served + 100)
        finally:
            finished.set()
        assert {right for running in clients for right in running.result()} == {True}
        trusting = ssl.create_default_context(cafile=cert)
        url = f"https://{address}/v1/accuracy?cuts=0"
        with urlopen(url, b"theta,se\n0,1\n", context=trusting) as answer:
            assert json.load(answer)["tables"]["summary"][0]["n"] == 1
