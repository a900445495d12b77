\name{local_server}
\alias{local_server}
\alias{stop_local_server}
\title{A server for this R session}
\description{
\code{local_server()} starts \command{cutscore serve} on a free loopback port, unless it has already,
and the server stops when R exits. The analyses call it for you when no \code{server} is named.
}
\usage{
local_server(command = "cutscore")

stop_local_server()
}
\arguments{
\item{command}{The \command{cutscore} command: a name on the \env{PATH}, or a path. It is used only
  when no local server is running.}
}
\details{
The command comes with Cutscore's Python package, and runs as a process of its own. After an
installation its first start compiles the kernels, so the first calls are slow. Forked workers, as
from \code{parallel::mclapply()}, share a server that was started before them. If R then takes ten
seconds to quit, start it with the environment variable \env{PROCESSX_NOTIFY_OLD_SIGCHLD=true}, which
lets the parallel package see its workers end.
}
\value{\code{local_server()} returns the address as \code{"host:port"}.}
\examples{
if (nzchar(Sys.which("cutscore"))) withAutoprint({
  local_server()
})
}
