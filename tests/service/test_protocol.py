"""The wire: streams cut anywhere, broken requests, lying Arrow, reflection, and seeded fuzzing."""

import struct

import grpc
import pyarrow as pa
import pytest
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from cutscore_api.options import ANALYSES, SERVICE
from cutscore_api.v1.accuracy_pb2 import AccuracySpec
from cutscore_api.v1.service_pb2_grpc import CutscoreServiceStub
from tests.service import wire
from tests.service.wire import OK, SPEC, Request, chunk, end, ipc, messages, outcome, scores

STREAM = ipc(scores(100), rows=50)
OPENING = Request(spec=SPEC)
DAMAGED = ("INVALID_ARGUMENT", "BAD_ARROW_STREAM")
OUT_OF_ORDER = ("INVALID_ARGUMENT", "BAD_REQUEST")


@pytest.mark.parametrize("size", [1, 7, 1 << 18])
def test_a_stream_may_be_cut_anywhere(server, size):
    with wire.channel_to(server.address) as channel:
        requests = iter(messages(STREAM, 100, size=size))
        answers = list(CutscoreServiceStub(channel).ClassificationAccuracy(requests))
    assert answers[0].accepted.request_id
    assert answers[-1].summary.version
    content = b"".join(c.ipc for answer in answers for c in answer.chunks if c.name == "summary")
    assert pa.ipc.open_stream(content).read_all()["n"].to_pylist() == [100]


def test_a_second_stream_may_change_the_types(server):
    text = scores(10).cast(pa.schema({"theta": pa.string(), "se": pa.float32()}))
    assert outcome(server.address, messages(STREAM + ipc(text), 110)) == OK
    renamed = ipc(text.rename_columns(["se", "theta"]))
    assert outcome(server.address, messages(STREAM + renamed, 110))[1] == "COLUMNS_CHANGED"


def bad_dictionary():
    names = pa.DictionaryArray.from_arrays(pa.array([0, 7]), pa.array(["a"]), safe=False)
    return ipc(scores(2).append_column("g", names))


@pytest.mark.parametrize(
    ("requests", "wanted"),
    [
        ([], OUT_OF_ORDER),
        ([chunk(STREAM), end(data=100)], OUT_OF_ORDER),
        ([OPENING, chunk(STREAM)], OUT_OF_ORDER),
        ([OPENING, chunk(STREAM), OPENING], OUT_OF_ORDER),
        ([OPENING, chunk(STREAM, "dta"), end(dta=100)], OUT_OF_ORDER),
        ([OPENING, chunk(STREAM), chunk(STREAM, "items"), end(data=100, items=100)], OUT_OF_ORDER),
        ([OPENING, chunk(STREAM), end()], DAMAGED),
        (messages(ipc(scores(50)), 100), DAMAGED),
        (messages(STREAM[:-100], 100), DAMAGED),
        (messages(b"theta,se\n0,1\n", 1), DAMAGED),
        (messages(ipc(scores(100), compression="zstd"), 100), DAMAGED),
        (messages(bad_dictionary(), 2), DAMAGED),
        (messages(ipc(pa.table({"theta": pa.nulls(10**9)})), 10**9), DAMAGED),
        (
            messages(STREAM, 100, AccuracySpec(cuts=[0], method=[99])),
            ("INVALID_ARGUMENT", "BAD_OPTION"),
        ),
        (
            messages(
                STREAM, 100, AccuracySpec.FromString(SPEC.SerializeToString() + b"\xf8\x07\x01")
            ),
            ("INVALID_ARGUMENT", "UNKNOWN_OPTION"),
        ),
    ],
)
def test_a_broken_request_gives_no_result(server, requests, wanted):
    assert outcome(server.address, requests) == wanted


def test_a_claimed_size_is_refused_before_the_bytes_come(server):
    lying = ipc(scores(1000)).replace(struct.pack("<q", 16_000), struct.pack("<q", 1 << 40))
    with wire.paused_call(server.address, [OPENING, chunk(lying[:600])]) as (responses, _):
        assert wire.ending(responses) == ("RESOURCE_EXHAUSTED", "MAX_BATCH_BYTES")


def test_one_long_text_in_every_row_is_refused(server):
    ids = pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int8()), 10**5), ["x" * 10**6])
    content = ipc(scores(10**5).append_column("id", ids))
    spec = AccuracySpec(cuts=[0], examinees=True)
    assert outcome(server.address, messages(content, 10**5, spec))[1] == "MAX_HELD_BYTES"


@pytest.mark.parametrize("rows", [10, 10_000])
@pytest.mark.parametrize(
    ("whole", "broken"),
    [(b"Ann", b"A\xffn"), (struct.pack("<3i", 3, 6, 9), struct.pack("<3i", 3, 1 << 30, 9))],
    ids=["not UTF-8", "a cell past the end"],
)
def test_broken_text_is_refused_in_a_batch_of_any_length(server, rows, whole, broken):
    content = ipc(scores(rows).append_column("id", pa.array(["Ann"] * rows)))
    assert outcome(server.address, messages(content, rows))[0] == "OK"
    assert outcome(server.address, messages(content.replace(whole, broken, 1), rows)) == DAMAGED


def test_a_message_that_is_not_protobuf(server):
    with wire.channel_to(server.address) as channel:
        responses = channel.stream_stream(f"/{SERVICE}/OptimalDiscriminant")(iter([b"\xff\xff"]))
        assert wire.ending(responses) == OUT_OF_ORDER


def test_reflection_describes_the_service(server):
    with grpc.insecure_channel(server.address) as channel:
        described = ProtoReflectionDescriptorDatabase(channel)
        assert SERVICE in described.get_services()
        [service] = described.FindFileContainingSymbol(SERVICE).service
    assert [rpc.name for rpc in service.method] == [a.rpc for a in ANALYSES.values()]


VARIED = ipc(
    pa.table(
        {
            "theta": ["0.5", None, "-1"],
            "se": [0.3, 0.2, 0.4],
            "g": pa.array(["a", "b", "a"]).dictionary_encode(),
            "id": pa.array(["a long name, out of line", "b", None], pa.string_view()),
            "unused": [[1], [], [2, 3]],
        }
    )
)


@settings(max_examples=600)
@given(st.lists(st.tuples(st.integers(0, len(VARIED) - 1), st.integers(0, 255)), max_size=4))
def test_a_mangled_stream_is_never_a_fault(server, changes):
    content = bytearray(VARIED)
    for place, byte in changes:
        content[place] = byte
    spec = AccuracySpec(cuts=[0], group=["g"], examinees=True)
    status, _ = outcome(server.address, messages(bytes(content), 3, spec))
    assert status in ("OK", "INVALID_ARGUMENT", "RESOURCE_EXHAUSTED")
