"""`cutscore serve`. Its flags are the fields of ServerSettings and Limits."""

import signal
import threading
from dataclasses import fields
from typing import Any

import click

from cutscore_api.limits import DESCRIPTIONS, Limits, variable, whole_number
from cutscore_server.settings import ServerSettings


def _flag(name: str, kind: Any, default: Any, words: str) -> click.Option:
    flag = name.replace("_", "-")
    return click.Option(
        [f"--{flag}/--no-{flag}" if kind is bool else f"--{flag}"],
        type=kind,
        metavar="N" if kind is whole_number else None,
        default=default,
        show_default=True,
        envvar=variable(name),
        show_envvar=True,
        help=words,
    )


_SETTINGS = [
    _flag(setting.name, setting.metadata["kind"], setting.default, setting.metadata["help"])
    for setting in fields(ServerSettings)
    if setting.metadata
]
_LIMITS = [
    _flag(name, whole_number, getattr(Limits, name), f"The most {words}.")
    for name, words in DESCRIPTIONS.items()
]


@click.command(params=[*_SETTINGS, *_LIMITS])
def serve(**flags: Any) -> None:
    """Run the gRPC service and the HTTP gateway."""
    limits = Limits(**{name: flags.pop(name) for name in DESCRIPTIONS})
    settings = ServerSettings(**flags, limits=limits)
    settings.check()
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())

    from cutscore_server.memory import keep_while_busy

    keep_while_busy()

    import psutil

    from cutscore_server.log import log_to_standard_error
    from cutscore_server.server import Server

    log_to_standard_error()
    server, pid = Server(settings), settings.stop_with_pid
    try:
        for what, where in server.addresses.items():
            click.echo(f"{what} on {where}")
        server.warm_up(stopping)
        while not stopping.wait(0.5) and (pid is None or psutil.pid_exists(pid)):
            pass
    finally:
        server.stop()
