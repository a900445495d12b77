"""The Node client, against a real server."""

import io
import socket
import subprocess

import docx
import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv

from cutscore import classification_accuracy
from tests.gateway.client import LONG_DATA
from tests.support import program

ACCURACY = "classificationAccuracy"


def test_the_example_runs(node_folder, server):
    words = [program("node"), "example.js", server.address]
    assert "Estimated for 6 examinees" in subprocess.check_output(words, cwd=node_folder, text=True)


def test_many_chunks_each_way(node):
    theta = np.random.default_rng(1).normal(size=140_000)
    data = pa.table({"theta": theta, "se": np.full(len(theta), 0.3)})
    found = node(
        ACCURACY, {"cuts": [0], "examinees": True, "estimator": "ESTIMATOR_EAP"}, data=data
    )
    expected = classification_accuracy(data, cuts=0, examinees=True, estimator="eap")
    assert found["tables"]["examinees"] == expected.tables["examinees"].to_pylist()
    assert found["report"] == expected.report
    assert found["settings"]["method"] == ["METHOD_MISLEVY", "METHOD_RUDNER"]


def test_a_word_file(node):
    data = pa.table({"theta": [-1, 0.2, 1], "se": [0.3] * 3})
    found = node(ACCURACY, {"cuts": [0], "docx": True, "title": "Spring"}, data=data)
    file = docx.Document(io.BytesIO(bytes(found["docx"]["data"])))
    assert file.paragraphs[0].text == "Spring"
    assert file.tables[0].cell(0, 0).text == "Accuracy"


def test_a_calibration_file(node):
    spec = {"cuts": [0], "population": [0, 1], "method": ["METHOD_RUDNER"]}
    found = node(ACCURACY, spec, items=b"1\tq1\t1\t1\t2\t2\t0.5\t1.2\n")
    assert found["tables"]["items"][0]["a"] == 1.2


def test_an_error_says_where(node):
    error = node(ACCURACY, {"cuts": [0]}, data=pa.table({"theta": ["1", "low"], "se": [1, 1]}))[
        "error"
    ]
    assert (
        error.items()
        >= {"reason": "NOT_A_NUMBER", "column": "theta", "row": 2, "value": "low"}.items()
    )
    assert error["status"] == "INVALID_ARGUMENT"


@pytest.mark.parametrize("spec", [{"weight": "absent"}, {"weight": 1}], ids=["server", "client"])
def test_an_error_names_its_option(node, spec):
    data = pa.table({"theta": [1], "se": [1]})
    assert node(ACCURACY, {"cuts": [0], **spec}, data=data)["error"]["option"] == "weight"


@pytest.mark.parametrize("spec", [{"cut": [0]}, {"method": ["rudner"]}, {"first_category": 1.5}])
def test_nothing_in_a_spec_is_dropped_or_bent(node, spec):
    assert next(iter(spec)) in node(ACCURACY, {"cuts": [0], **spec})["error"]["message"]


def test_progress_and_cancelling(node):
    spec = {"class": ["y"], "iterations": 10**8, "exact": False}
    found = node("optimalDiscriminant", spec, data=csv.read_csv(io.BytesIO(LONG_DATA)))
    assert found["error"]["status"] == "CANCELLED"


def test_no_server(node):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        found = node(ACCURACY, {"cuts": [0]}, f"127.0.0.1:{unheard.getsockname()[1]}")
    assert found["error"]["status"] == "UNAVAILABLE"


def test_a_server_that_never_answers_is_given_up(node_folder):
    script = """
    import { Client } from "./cutscore.js";
    const client = new Client(process.argv[1], { silenceMs: 200 });
    await client.classificationAccuracy({}).catch(({ reason }) => console.log(reason));
    client.close();
    """
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        words = [program("node"), "--input-type=module", "-e", script, address]
        assert subprocess.check_output(words, cwd=node_folder, timeout=30) == b"UNREACHABLE\n"
