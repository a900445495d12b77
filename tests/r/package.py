"""The R package, built and installed into a temporary library."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.servers import CUTSCORE
from tests.support import program

_ABSENT_PACKAGES = """
fields <- read.dcf(commandArgs(TRUE), c("Imports", "Suggests"))
needed <- c(sub("[ (].*", "", trimws(unlist(strsplit(fields, ",")))), "lintr")
cat(needed[!vapply(needed, function(name) nzchar(system.file(package = name)), NA)])
"""


@dataclass(frozen=True)
class R:
    folder: Path
    environment: dict[str, str]

    @property
    def source(self):
        return self.folder / "cutscore"

    def run(self, name, *arguments, cwd=None, **variables):
        done = subprocess.run(
            [program(name), *map(str, arguments)],
            cwd=cwd or self.folder,
            env=self.environment | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout
        return done.stdout


def installed_package(source, folder, *flags):
    library = folder / "library"
    library.mkdir()
    # An empty repository, so that R CMD check asks no other machine about packages.
    (folder / "src/contrib").mkdir(parents=True)
    (folder / "src/contrib/PACKAGES").touch()
    (folder / "profile.R").write_text(f'options(repos = c(CRAN = "{folder.as_uri()}"))\n')
    r = R(
        folder,
        {
            **os.environ,
            "PATH": os.pathsep.join([str(Path(CUTSCORE).parent), os.environ["PATH"]]),
            "R_LIBS": os.pathsep.join(filter(None, [str(library), os.environ.get("R_LIBS")])),
            "R_PROFILE_USER": str(folder / "profile.R"),
            "LC_ALL": "C.UTF-8",
            "PROCESSX_NOTIFY_OLD_SIGCHLD": "true",  # or R waits at exit for its forked workers
        },
    )
    shutil.copytree(source, r.source)
    if absent := r.run("Rscript", "-e", _ABSENT_PACKAGES, r.source / "DESCRIPTION").strip():
        give_up = pytest.fail if os.environ.get("CUTSCORE_REQUIRE_PROGRAMS") else pytest.skip
        give_up(f"R lacks these packages: {absent}")
    r.run("R", "CMD", "INSTALL", *flags, f"--library={library}", r.source)
    return r
