"""What the machine can do to a call: a damaged cache, a full disk, no memory, a lost connection."""

import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

import cutscore
from cutscore import _remote
from tests.servers import CUTSCORE, running_server, wait_until
from tests.service.wire import long_call, small_call
from tests.support import REFERENCE, on_linux, on_posix

SCORES = ["accuracy", str(REFERENCE / "simulated/scores.csv"), "--cuts=0"]

KERNELS = """
from cutscore_server.statistics.support.compiled import kernel, when_compiling

@kernel
def inner(x):
    return x + 1

@kernel
def outer(x):
    return 2 * inner(x)

compiled = []
with when_compiling(lambda: compiled.append(1)):
    print(outer(20), bool(compiled))
"""


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def after(step, *command):
    """Python's arguments for a step and then a command. A `preexec_fn` can crash beside grpc."""
    program = f"import os, resource, sys; {step}; os.execv(sys.argv[1], sys.argv[1:])"
    return ["-c", program, *command]


def limit_files(size):
    return f"resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"


def test_a_damaged_kernel_cache_is_compiled_anew_and_mended(tmp_path):
    (program := tmp_path / "kernels.py").write_text(KERNELS)
    assert python(program) == "42 True"
    for pattern, share in (("*.nbi", 0), ("*.nbc", 0.5)):
        for file in tmp_path.rglob(pattern):
            os.truncate(file, int(share * file.stat().st_size))
        assert python(program) == "42 True"
    for file in tmp_path.rglob("*.nbc"):  # as a power cut can leave it: a hole in the machine code
        content = file.read_bytes()
        start = content.index(b"\x7fELF" if sys.platform == "linux" else b"text") + 64
        file.write_bytes(content[:start] + bytes(256) + content[start + 256 :])
    assert python(program) == "42 True"
    assert python(program) == "42 False"


@on_linux
def test_a_kernel_cache_that_cannot_be_written_stops_nothing(tmp_path):
    (program := tmp_path / "kernels.py").write_text(KERNELS)
    # There is room for an index, which would then point to a kernel that is not there.
    # -B, or Python would leave its own cached files cut short.
    assert python(*after(limit_files(3000), sys.executable, "-B", program)) == "42 True"
    assert not list(tmp_path.rglob("*.nb*"))


def test_of_two_processes_that_need_a_kernel_one_compiles_it(tmp_path):
    slow = KERNELS.replace("compiled.append(1)", "compiled.append(__import__('time').sleep(1))")
    (program := tmp_path / "kernels.py").write_text(slow)
    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(python, [program, program])) == ["42 False", "42 True"]


AHEAD = """
import numba, psutil, pyarrow as pa, cutscore
from cutscore_server import warm_up
from cutscore_server.statistics.support.compiled import when_compiling

options, data = {"cuts": 0, "method": "rudner"}, pa.table({"theta": [-1, 0.5], "se": [0.3, 0.4]})
examples = {"oda": [], "accuracy": [(options, {"data": data})]}
warm_up.CORES, compiled = 2, []
for memory, missing in ((1 << 30, True), (1 << 40, False), (1 << 40, True)):
    with warm_up.compiling_ahead(examples, memory):
        if missing:
            numba.njit(lambda: 1)()
        print(len([helper.wait() for helper in psutil.Process().children()]))
with when_compiling(lambda: compiled.append(1)):
    cutscore.classification_accuracy(data, **options)
print(len(compiled))
"""


def test_another_process_compiles_ahead_if_a_kernel_is_missing_and_there_is_room(tmp_path):
    helpers_and_compiled = python("-c", AHEAD, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)})
    assert helpers_and_compiled.split() == ["0", "0", "1", "0"]


def test_a_server_that_cannot_warm_up_logs_the_cause():
    broken = "from cutscore_server import warm_up; warm_up.warm_up = lambda *_: bytes(-1)"
    start = (sys.executable, "-c", f"{broken}; from cutscore._cli.main import main; main()")
    with running_server("--no-http", command=start, warm=False) as server:
        assert server.process.wait(60) == 1
        assert server.events("fault")[0]["kind"] == "ValueError"
        assert "could not start: ValueError('negative count')" in server.log_text


@on_posix
@pytest.mark.parametrize(
    "arguments",
    [[*SCORES, "--examinees", "-o", "out/each.csv"], ["script", "job.pgm"]],
    ids=["a table", "a script's OUTPUT"],
)
def test_a_file_is_private_while_it_is_written_and_gone_after_sigterm(arguments, tmp_path):
    slow_disk = """
import os, time
from cutscore._cli.main import main
os.fsync = lambda _: time.sleep(60)
main()
"""
    script = "VARS x y; DATA 1 1 2 1 3 2 4 2 END; OUTPUT out/job.out; CLASS y; ATTR x; GO;"
    (tmp_path / "job.pgm").write_text(script)
    (folder := tmp_path / "out").mkdir()
    words = [sys.executable, "-c", slow_disk, *arguments]
    with subprocess.Popen(words, cwd=tmp_path, umask=0) as process:

        def drafts():
            with suppress(FileNotFoundError):
                return [file for file in folder.iterdir() if file.stat().st_size]

        [draft] = wait_until(drafts, 120)
        assert draft.stat().st_mode & 0o777 == 0o600
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert not list(folder.iterdir())


@on_linux
@pytest.mark.parametrize("arguments", [SCORES, ["--help"]], ids=["a report", "help"])
def test_a_full_disk_on_standard_output_is_one_line(arguments):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([CUTSCORE, *arguments], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert done.stderr.endswith(
        b"Error: Cannot write to standard output: No space left on device.\n"
    )
    assert b"Traceback" not in done.stderr


@on_linux
def test_a_report_is_written_though_the_standard_streams_are_closed(tmp_path):
    command = [CUTSCORE, *SCORES, "-o", tmp_path / "report.html"]
    python(*after("os.closerange(0, 3)", *command))
    assert "Rudner" in (tmp_path / "report.html").read_text()


@on_linux
def test_a_report_that_only_partly_fits_is_an_error(tmp_path):
    room, unbuffered = 1 << 30, os.environ | {"PYTHONUNBUFFERED": "1"}
    with (tmp_path / "report.txt").open("wb") as file:
        file.seek(room - 100)
        command = [sys.executable, *after(limit_files(room), CUTSCORE, *SCORES)]
        done = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, env=unbuffered)
    assert done.returncode == 1
    assert done.stderr.endswith(b"Error: Cannot write to standard output: File too large.\n")


@on_linux
def test_running_out_of_memory_is_an_error_that_says_so():
    program = """
import resource, numpy as np, psutil, cutscore
data = {"x": np.random.default_rng(0).random(10**7), "y": np.arange(10**7, dtype="i4") % 2}
cutscore.optimal_discriminant({k: v[:99] for k, v in data.items()}, class_="y", iterations=0)
resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + (100 << 20),) * 2)
try:
    cutscore.optimal_discriminant(data, class_="y", iterations=0)
except cutscore.LimitError as error:
    print(error.reason)
"""
    assert python("-c", program) == "OUT_OF_MEMORY"


def test_a_server_lost_during_a_call_is_not_said_never_to_have_started():
    def kill_while_busy(*_):
        if server.process.poll() is None:
            threading.Timer(0.5, server.process.kill).start()
            # The last cause is given, and no longer that the server is busy.
            with pytest.raises(cutscore.UnavailableError, match=r"Start one with|was lost"):
                small_call(address)
            server.process.wait()

    with running_server("--no-http", "--max-calls=1", warm=False) as server:
        address = server.address
        with pytest.raises(cutscore.UnavailableError, match="was lost during the call") as lost:
            long_call(address, progress=kill_while_busy)
        assert lost.value.reason == "CONNECTION_LOST"
        with pytest.raises(cutscore.UnavailableError, match="Start one with"):
            small_call(address)


@contextmanager
def relay(address):
    """Passes one connection on to `address`, and swallows it once the event is set."""
    dropped = threading.Event()

    def pass_on(source, target):
        with suppress(OSError):
            while content := source.recv(1 << 16):
                if not dropped.is_set():
                    target.sendall(content)

    def connect():
        with listener:
            near = stack.enter_context(listener.accept()[0])
        for ends in ((near, far), (far, near)):
            threading.Thread(target=pass_on, args=ends, daemon=True).start()

    with ExitStack() as stack:
        listener = socket.create_server(("127.0.0.1", 0))
        far = stack.enter_context(socket.create_connection(address.split(":")))
        threading.Thread(target=connect, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", dropped


def test_a_connection_dropped_in_silence_ends_the_call_at_both_ends(monkeypatch):
    monkeypatch.setattr(_remote, "SILENCE_SECONDS", 2)
    with running_server("--idle-seconds=2", "--no-http") as server:
        with relay(server.address) as (address, dropped):
            with pytest.raises(cutscore.UnavailableError, match="was lost during the call"):
                long_call(address, progress=lambda *_: dropped.set(), timeout=60)
            [call] = wait_until(lambda: server.events("call"))
        assert call["status"] == "CANCELLED"
        assert call["seconds"] < 30
