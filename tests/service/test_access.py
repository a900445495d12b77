"""Who can reach the server, and what it keeps."""

import os
import socket

import grpc
import psutil
import pytest
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

import cutscore
from cutscore_server.settings import ServerSettings
from tests.servers import running_server, wait_until
from tests.service import wire
from tests.service.wire import scores, small_call
from tests.support import certificate, command, on_linux

TOKEN, OTHER_TOKEN = "a-token-for-these-tests", "another-token-for-them"
REFUSED = ("UNAUTHENTICATED", "BAD_TOKEN")


def listening(server):
    connections = psutil.Process(server.process.pid).net_connections()
    return [c.laddr for c in connections if c.status == psutil.CONN_LISTEN]


def test_by_default_it_listens_on_two_loopback_ports(server):
    ends = {f"{end.ip.removeprefix('::ffff:')}:{end.port}" for end in listening(server)}
    assert ends == {server.address, server.url.removeprefix("http://")}
    assert server.address.startswith("127.0.0.1:")


@pytest.mark.parametrize(
    ("tls", "tokens", "more", "allowed"),
    [
        (False, False, {}, False),
        (True, False, {}, False),
        (False, True, {}, False),
        (True, True, {}, True),
        (True, False, {"tls_client_ca": "ca.pem"}, True),
        (False, False, {"behind_proxy": True}, True),
    ],
)
def test_another_address_needs_protection(tls, tokens, more, allowed, monkeypatch):
    monkeypatch.setenv("CUTSCORE_TOKENS", TOKEN * tokens)
    files = {"tls_cert": "cert.pem", "tls_key": "key.pem"} if tls else {}
    settings = ServerSettings(host="0.0.0.0", **files, **more)
    if allowed:
        assert settings.check() is None
    else:
        with pytest.raises(cutscore.InputError, match="needs TLS"):
            settings.check()


@pytest.mark.parametrize(
    ("flags", "env", "words"),
    [
        (["--host=0.0.0.0"], {}, "--behind-proxy"),
        ([], {"CUTSCORE_HOST": "::"}, "needs TLS"),
        ([], {"CUTSCORE_TOKENS": "short"}, "16 characters"),
        ([f"--tokens-file={os.devnull}"], {}, "holds no token"),
        ([f"--tls-cert={__file__}", f"--tls-key={__file__}"], {}, "must be PEM"),
    ],
)
def test_an_unsafe_or_broken_set_up_does_not_start(flags, env, words):
    done = command("serve", "--port=0", *flags, env=os.environ | env, timeout=60)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


def test_a_port_in_use_is_not_shared():
    with socket.create_server(("127.0.0.1", 0), reuse_port=os.name == "posix") as taken:
        done = command("serve", "--no-http", f"--port={taken.getsockname()[1]}", timeout=60)
    assert done.returncode == 2
    assert "the port is in use" in done.stderr


def test_tokens_are_checked_before_any_data_is_read(tmp_path):
    (tokens := tmp_path / "tokens").write_text(f"{TOKEN}\n")
    env = {"CUTSCORE_TOKENS": OTHER_TOKEN}
    with running_server("--tokens-file", tokens, env=env, warm=False) as server:
        for metadata in ((), [("authorization", f"Bearer {TOKEN}x")]):
            with wire.paused_call(server.address, [], metadata=metadata) as (responses, _):
                assert wire.ending(responses) == REFUSED
        with pytest.raises(cutscore.AuthenticationError):
            small_call(server.address)
        for token in (TOKEN, OTHER_TOKEN):
            assert small_call(server.address, token=token).tables == small_call(None).tables
        assert wire.health(server.address) in ("SERVING", "NOT_SERVING")
        with wire.channel_to(server.address) as channel, pytest.raises(grpc.RpcError) as caught:
            ProtoReflectionDescriptorDatabase(channel).get_services()
        assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED
        assert TOKEN not in server.log_text


def test_a_token_is_not_sent_in_the_clear(monkeypatch):
    monkeypatch.setattr(grpc, "insecure_channel", lambda *_: pytest.fail("it tried to connect"))
    with pytest.raises(cutscore.AuthenticationError, match="unencrypted"):
        small_call("cutscore.invalid:50051", token=TOKEN)


def test_client_certificates(tmp_path):
    own, known, stranger = (certificate(tmp_path, name) for name in ("own", "known", "stranger"))
    flags = "--tls-cert", own[0], "--tls-key", own[1], "--tls-client-ca", known[0]
    with running_server(*flags, warm=False) as server:

        def call(cert=None, key=None):
            return small_call(server.address, ca_file=own[0], cert_file=cert, key_file=key)

        assert call(*known).tables == small_call(None).tables
        for attempt in (call, lambda: call(*stranger), lambda: small_call(server.address)):
            with pytest.raises(cutscore.UnavailableError):
                attempt()
        with pytest.raises(cutscore.UnavailableError, match="not trusted, give its signer's"):
            small_call(server.address, tls=True)


@on_linux
def test_no_record_reaches_the_log_or_stays_on_disk(tmp_path):
    data = scores(400_000).append_column("id", [["secret-id"] * 400_000])
    with running_server(env={"CUTSCORE_SCRATCH": str(tmp_path)}, warm=False) as server:

        def scratch_files():
            folder = f"/proc/{server.process.pid}/fd"
            paths = (os.path.realpath(entry.path) for entry in os.scandir(folder))
            return [path for path in paths if path.startswith(str(tmp_path))]

        def batches():
            yield from [data] * 4
            assert all(path.endswith("(deleted)") for path in wait_until(scratch_files))

        options = {"cuts": 0, "server": server.address, "examinees": True}
        assert (
            len(cutscore.classification_accuracy(batches(), **options).tables["examinees"])
            == 1_600_000
        )
        with pytest.raises(cutscore.InputError, match="secret-id"):
            cutscore.classification_accuracy(data, theta="id", **options)
        wait_until(lambda: len(server.events("call")) == 2 and not scratch_files())
        assert not list(tmp_path.iterdir())
        assert "secret" not in server.log_text
