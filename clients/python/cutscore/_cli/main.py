"""The command's entry point. Heavy libraries load inside the commands, so that help is instant."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import click

from cutscore._cli.analyses import analysis_command, with_flags
from cutscore._cli.demo import demo, examples
from cutscore._cli.output import discard_standard_output
from cutscore._cli.script import script
from cutscore._cli.serve import serve
from cutscore._cli.spss import spss
from cutscore_api import __version__
from cutscore_api.errors import CutscoreError, InputError, out_of_memory
from cutscore_api.options import ANALYSES
from cutscore_server.startup import collect_garbage_rarely, do_without_pandas


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="cutscore")
def cutscore() -> None:
    """Classification accuracy of cut scores, and optimal discriminant analysis."""


for _command in (*map(analysis_command, ANALYSES.values()), demo, examples, script, serve, spss):
    # click would cut the description short to fit one line.
    _command.short_help = (_command.help or "").partition("\n")[0]
    cutscore.add_command(_command)


@contextmanager
def report_errors() -> Iterator[None]:
    """Prints an error, and exits with 2 for bad input or 1 for any other failure."""
    try:
        yield
    except CutscoreError as error:
        _fail(error.message, 2 if isinstance(error, InputError) else 1)
    except MemoryError:
        _fail(out_of_memory().message, 1)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        discard_standard_output()
        _fail(f"Cannot write to standard output: {error.strerror}.", 1)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"Error: {with_flags(message)}", err=True)
    sys.exit(status)


def main() -> None:
    # The analyses have threads of their own, and starting BLAS's only costs time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # our errors already say what went wrong
    for stream in ("stdin", "stdout", "stderr"):
        if getattr(sys, stream) is None:  # as under pythonw, or a scheduler that closes it
            setattr(sys, stream, Path(os.devnull).open("r+", encoding="utf-8"))  # noqa: SIM115
    do_without_pandas()
    if sys.argv[1:2] != ["serve"]:
        collect_garbage_rarely()
    with report_errors():
        cutscore()
