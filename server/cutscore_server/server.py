"""Starts and stops the whole server: the service, its two front doors, and its metrics."""

import gc
import threading

from prometheus_client import start_http_server

from cutscore_api import __version__
from cutscore_api.errors import CutscoreError
from cutscore_server import warm_up
from cutscore_server.log import log, log_fault
from cutscore_server.rpc.server import GrpcServer
from cutscore_server.service.service import GRACE_SECONDS, Service
from cutscore_server.settings import ServerSettings, address, port_in_use


class Server:
    """Listens from the moment it is made. Health says SERVING once `warm_up` has run."""

    def __init__(self, settings: ServerSettings) -> None:
        settings.check()
        self._service = Service(settings)
        self._grpc = GrpcServer(self._service)
        self._gateway = None
        self.memory_limit = self._service.memory.limit
        # Where it listens, by what listens there.
        self.addresses = {"gRPC": address(settings.host, self._grpc.port)}
        if settings.http:
            from cutscore_server.http.server import Gateway  # a tenth of a second to import

            self._gateway = Gateway(self._service, self._grpc.port)
            self.addresses["HTTP"] = self._gateway.url
        if settings.metrics_port is not None:
            self.addresses["Metrics"] = _serve_metrics(settings.metrics_host, settings.metrics_port)
        log("listening", address=self.addresses["gRPC"], version=__version__)

    def warm_up(self, stopping: threading.Event) -> None:
        try:
            warm_up.warm_up(stopping.is_set, self.memory_limit)
        except Exception as fault:
            log_fault(None, fault)
            raise CutscoreError("INTERNAL", f"The server could not start: {fault!r}.") from None
        if not stopping.is_set():
            self._service.is_serving = True
            self._grpc.report_health()
            gc.freeze()  # what is loaded now stays, and a collection need not search it
            self._service.memory.give_back_when_quiet()
            log("serving")

    def stop(self) -> None:
        """Refuses new calls, and gives running ones `drain_seconds` to finish."""
        seconds = self._service.settings.drain_seconds
        self._service.drain(seconds)
        log("draining")
        self._grpc.report_health()
        stopped = self._grpc.stop(seconds + GRACE_SECONDS)
        if self._gateway:
            self._gateway.stop(seconds + GRACE_SECONDS)
        stopped.wait()
        log("stopped")


def _serve_metrics(host: str, port: int) -> str:
    try:
        return f"http://{address(host, start_http_server(port, host)[0].server_port)}"
    except OSError:
        raise port_in_use(host, port, "metrics_port") from None
