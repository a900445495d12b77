"""The simulated files that the manual's examples read."""

import os
from pathlib import Path

from cutscore_formats.problems import bad_output
from cutscore_formats.targets import replacing


def write_examples(folder: str | os.PathLike[str] = ".") -> list[Path]:
    """Writes the simulated files that the manual's examples read, and returns their paths.

    The folder is made if need be. If it holds a different file under one of their names, this
    raises `InputError` and writes nothing.

    >>> import cutscore
    >>> paths = cutscore.write_examples("examples")
    >>> paths[0].name
    'candidates.csv'
    """
    folder = Path(folder).expanduser()
    examples = (Path(__file__).parent / "example_data").iterdir()
    contents = {folder / example.name: example.read_bytes() for example in examples}
    try:
        for path, content in contents.items():
            if path.exists() and path.read_bytes() != content:
                raise bad_output(str(path), "a different file has that name. Give another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for path, content in contents.items():
            with replacing(path) as file:  # a file cut short would be "different" next time
                file.write(content)
    except OSError as error:
        raise bad_output(str(folder), f"{error.strerror}.") from None
    return sorted(contents)
