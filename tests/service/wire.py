"""Calls made message by message with the generated stubs, as a vendor's client would make them."""

import threading
from contextlib import contextmanager

import grpc
import numpy as np
import pyarrow as pa
from google.rpc import error_details_pb2
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_status import rpc_status

import cutscore
from cutscore_api.v1.accuracy_pb2 import AccuracySpec
from cutscore_api.v1.common_pb2 import Chunk, End, RowCount
from cutscore_api.v1.service_pb2 import ClassificationAccuracyRequest as Request
from cutscore_api.v1.service_pb2_grpc import CutscoreServiceStub

SPEC = AccuracySpec(cuts=[0])
OK = ("OK", None)


def scores(rows, seed=0):
    random = np.random.default_rng(seed)
    return pa.table({"theta": random.normal(size=rows), "se": random.uniform(0.2, 0.5, rows)})


def small_call(address, **options):
    return cutscore.classification_accuracy(scores(50), cuts=0, server=address, **options)


def long_call(address, **options):
    """Minutes of work on little data."""
    data = {"x": np.arange(3000.0), "y": np.arange(3000) % 5}
    work = {"class_": "y", "attribute": "x", "iterations": 1_000_000}
    return cutscore.optimal_discriminant(data, server=address, **work | options)


def ipc(table, rows=None, **options):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, rows)
    return sink.getvalue().to_pybytes()


def chunk(content, name="data"):
    return Request(chunks=[Chunk(name=name, ipc=content)])


def end(**rows):
    return Request(end=End(row_counts=[RowCount(name=n, rows=count) for n, count in rows.items()]))


def messages(content, rows, spec=SPEC, size=1 << 18):
    pieces = (chunk(content[at : at + size]) for at in range(0, len(content), size))
    return [Request(spec=spec), *pieces, end(data=rows)]


@contextmanager
def channel_to(address):
    # With grpc's own retries, a call made as the server stops can hang past its deadline.
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_retries", 0)]
    with grpc.insecure_channel(address, options) as channel:
        yield channel


def ending(responses):
    """Reads a call to its end, and gives its status and reason."""
    try:
        answers = list(responses)
    except grpc.RpcError as failure:
        status, info = rpc_status.from_call(failure), error_details_pb2.ErrorInfo()
        if status:
            status.details[0].Unpack(info)
        return failure.code().name, info.reason or None
    assert answers[-1].HasField("summary")
    return OK


def outcome(address, requests, **options):
    with channel_to(address) as channel:
        stub = CutscoreServiceStub(channel)
        return ending(stub.ClassificationAccuracy(iter(requests), **{"timeout": 120} | options))


@contextmanager
def paused_call(address, first, rest=(), **options):
    """Sends `first`, and `rest` once the event is set. Yields the responses and that event."""
    resume = threading.Event()

    def requests():
        yield from first
        resume.wait()
        yield from rest

    with channel_to(address) as channel:
        responses = CutscoreServiceStub(channel).ClassificationAccuracy(requests(), **options)
        try:
            assert next(responses).accepted.request_id
            yield responses, resume
        finally:
            resume.set()


def health(address):
    with channel_to(address) as channel:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), 30)
    return answer.ServingStatus.Name(answer.status)
