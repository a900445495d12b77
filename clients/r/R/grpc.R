# Makes a call over gRPC.

status_names <- c(
  "OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND",
  "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED",
  "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED"
)

call_grpc <- function(request, connection, seconds, progress) {
  analysis <- request$analysis
  scratch <- rawConnection(raw(), "r+b")
  on.exit(close(scratch))
  headers <- c("content-type" = "application/grpc", te = "trailers")
  if (seconds < 1e5) headers["grpc-timeout"] <- sprintf("%.0fm", ceiling(1000 * max(seconds, 0)))
  answer <- answer_collector(analysis, progress)
  reply <- transfer(
    connection, paste0("/cutscore_api.v1.CutscoreService/", analysis$rpc), headers, seconds,
    request_source(request, scratch), message_splitter(answer$add)
  )
  check_grpc_status(reply, connection)
  answer$result()
}

# Takes bytes as they come, and passes on each whole message. `on_rest` takes whatever follows them.
message_splitter <- function(on_message, on_rest = function(bytes) NULL) {
  held <- list()
  size <- 0
  needed <- 5
  in_prefix <- TRUE
  foreign <- FALSE
  function(bytes) {
    if (foreign) return(on_rest(bytes))
    held[[length(held) + 1]] <<- bytes
    size <<- size + length(bytes)
    if (size < needed) return()
    joined <- rawConnection(unlist(held))
    on.exit(close(joined))
    while (size >= needed) {
      part <- readBin(joined, "raw", needed)
      size <<- size - needed
      if (!in_prefix) on_message(part)
      # Such as the gateway's error, or a proxy's page.
      foreign <<- in_prefix && part[1] != 0
      if (foreign) return(on_rest(c(part, readBin(joined, "raw", size))))
      needed <<- if (in_prefix) sum(as.integer(part[-1]) * 256^(3:0)) else 5
      in_prefix <<- !in_prefix
    }
    held <<- list(readBin(joined, "raw", size))
  }
}

# gRPC's status outranks curl's error: a server that refuses early also resets the upload.
check_grpc_status <- function(reply, connection) {
  code <- reply$headers[["grpc-status"]]
  if (is.null(code)) fail_without_verdict(reply, connection)
  if (code == "0") return(invisible())
  status <- c(status_names[code == seq_along(status_names) - 1], "UNKNOWN")[1]
  words <- as_utf8(curl::curl_unescape(reply$headers[["grpc-message"]] %||% ""))
  info <- error_info(reply$headers[["grpc-status-details-bin"]])
  if (!is.null(info)) fail_as_told(status, words, info)
  # A server that stops, or a proxy that loses it, ends the call with one of these.
  if (status %in% c("UNAVAILABLE", "CANCELLED", "INTERNAL", "UNKNOWN")) {
    fail_without_answer(connection, words, reply)
  }
  fail(status, status, connection$server, " answered ", status, ": ", words)
}

error_info <- function(trailer) {
  if (is.null(trailer)) return(NULL)
  padded <- paste0(trailer, strrep("=", -nchar(trailer) %% 4))
  for (detail in read_message(jsonlite::base64_dec(padded), "Status", "cutscore_r")[["details"]]) {
    if (endsWith(detail[["type_url"]], "/google.rpc.ErrorInfo")) {
      info <- read_message(detail[["value"]], "ErrorInfo", "cutscore_r")
      facts <- as.list(texts_of(info[["metadata"]], "value"))
      names(facts) <- texts_of(info[["metadata"]], "key")
      return(c(list(reason = info[["reason"]]), facts))
    }
  }
  NULL
}
