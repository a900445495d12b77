"""`cutscore script`."""

from pathlib import Path
from typing import Any

import click

from cutscore._cli.analyses import flag_for, typed_value
from cutscore._cli.connection import connection_flags, connection_from
from cutscore._cli.output import Output, output_flags
from cutscore._cli.progress import progress_bar
from cutscore_api.options import ANALYSES

_ACCEPT = ANALYSES["oda"].options["accept"]


@click.command(
    params=[
        click.Argument(["file"]),
        click.Option(["--data"], metavar="FILE", help="Use this file in place of OPEN and DATA."),
        click.Option(["--no-output-file"], is_flag=True, help="Ignore the script's OUTPUT."),
        click.Option(["--folds"], metavar="N", help="Cross-validate a CTA script's trees."),
        flag_for(_ACCEPT),
        *output_flags(),
        *connection_flags(),
    ]
)
def script(file: str, data: str | None, no_output_file: bool, **flags: Any) -> None:
    """Run a UniODA, MegaODA or CTA script."""
    from cutscore._script.script import Script

    program = Script(Path(file), Path(data) if data else None, not no_output_file)
    output = Output.of(flags, [str(path) for path in program.inputs])
    options = {**output.reports_needed, "accept": typed_value(_ACCEPT, flags["accept"])}
    options |= {} if flags["folds"] is None else {"folds": flags["folds"]}
    with progress_bar() as progress:
        result = program.run(connection_from(flags), progress, **options)
    output.write(result)
