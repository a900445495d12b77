"""`cutscore demo` runs examples through real gRPC calls, and `cutscore examples` writes files."""

from contextlib import ExitStack
from typing import Any

import click

from cutscore._cli.connection import connection_flags, connection_from
from cutscore._cli.progress import progress_bar
from cutscore._connection import Connection
from cutscore._examples import write_examples
from cutscore_api.options import ANALYSES
from cutscore_server.settings import ServerSettings


@click.command(params=[*connection_flags()])
def demo(**flags: Any) -> None:
    """Run both papers' examples and a tree over gRPC, on its own server unless one is named."""
    from cutscore._call import run
    from cutscore_server.examples import EXAMPLES

    connection, shown = connection_from(flags), [make() for make in EXAMPLES]
    with ExitStack() as stack:
        if not connection.server:
            from cutscore_server.server import Server
            from cutscore_server.warm_up import compiling_ahead

            settings = ServerSettings(port=0, http=False, drain_seconds=0)
            stack.callback((server := Server(settings)).stop)
            token = settings.tokens[0].decode() if settings.tokens else None
            connection = Connection(server.addresses["gRPC"], token, timeout=connection.timeout)
            ahead = {n: [e.as_call() for e in shown if e.analysis.name == n] for n in ANALYSES}
            stack.enter_context(compiling_ahead(ahead, server.memory_limit))
        for example in shown:
            with progress_bar() as progress:
                result = run(example.analysis, example.data, example.options, connection, progress)
            click.secho(f"### {example.title}", bold=True)
            click.echo(f"{example.about}\n{example.analysis.rpc} at {connection.server}, over gRPC")
            click.echo(f"\n{result.report}\n")


@click.command()
@click.argument("folder")
def examples(folder: str) -> None:
    """Write the manual's simulated data files in FOLDER."""
    for path in write_examples(folder):
        click.echo(path)
