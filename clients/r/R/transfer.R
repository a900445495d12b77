# One streamed HTTP request, for gRPC and the gateway alike.

# A server that says nothing for this long is taken to be lost.
silence_seconds <- 60

# `next_bytes()` gives the body piece by piece, then NULL. `on_bytes(bytes)` takes the answer's.
# Returns the HTTP status, the headers and trailers, whether a body began, and curl's error.
transfer <- function(connection, path, headers, seconds, next_bytes, on_bytes) {
  failure <- NULL
  problem <- NULL
  has_body <- FALSE
  # curl runs callbacks at R's top level, where our caller's handlers would miss a condition.
  # After one the body stops short, which voids the call.
  guarded <- function(work) {
    if (is.null(failure)) tryCatch(work, error = keep, interrupt = keep)
  }
  keep <- function(condition) {
    failure <<- condition
    NULL
  }
  body <- sized_reader(next_bytes)
  on.exit(body$close())
  handle <- curl::new_handle(.list = c(
    curl_settings(connection, path, headers, seconds),
    readfunction = function(size) guarded(body$read(size)) %||% raw()
  ))
  pool <- curl::new_pool()
  # Closing the connection is what stops the server's work, on Ctrl-C too.
  on.exit(curl::multi_cancel(handle), add = TRUE)
  curl::multi_add(
    handle,
    fail = function(words) problem <<- words,
    data = function(bytes, final) {
      has_body <<- has_body || length(bytes) > 0
      if (length(bytes)) guarded(on_bytes(bytes))
      if (!is.null(failure) && !final) invokeRestart("abort") # curl drops the transfer, silently
    },
    pool = pool
  )
  curl::multi_run(pool = pool)
  if (inherits(failure, "error")) stop(failure)
  # Otherwise only Ctrl-C, just outside the guard, can make the callback fail.
  if (!is.null(failure) || inherits(problem, "curl_error_write_error")) resume_interrupt()
  reply <- curl::handle_data(handle)
  list(
    status = reply$status_code, headers = parse_headers(reply$headers), has_body = has_body,
    problem = problem
  )
}

resume_interrupt <- function() {
  signalCondition(structure(list(), class = c("interrupt", "condition")))
  invokeRestart("abort")
}

curl_settings <- function(connection, path, headers, seconds) {
  if (!is.null(connection$token)) headers["authorization"] <- paste("Bearer", connection$token)
  settings <- list(
    url = paste0(connection$url, path),
    post = TRUE,
    httpheader = c(paste0(names(headers), ": ", headers), "expect:"),
    http_version = if (connection$gateway) 2L else if (connection$tls) 4L else 5L,
    upload_buffersize = 2 * chunk_bytes,
    timeout_ms = if (seconds < .Machine$integer.max / 1000) max(1, 1000 * seconds) else 0,
    # A server at work reports every second. `timeout` is for a proxy that holds that back.
    low_speed_time = if (is.finite(seconds)) 0 else silence_seconds,
    low_speed_limit = 1,
    tcp_keepalive = TRUE,
    tcp_keepidle = 30,
    tcp_keepintvl = 10,
    fresh_connect = TRUE, # libcurl 7.88 fails on a reused plain HTTP/2 connection
    forbid_reuse = TRUE,
    followlocation = FALSE, # the data and the token go only where the user said
    noproxy = if (connection$loopback) "*",
    httpproxytunnel = !connection$gateway,
    cainfo = connection$files$ca_file,
    sslcert = connection$files$cert_file,
    sslkey = connection$files$key_file
  )
  Filter(Negate(is.null), settings)
}

# curl asks for at most so many bytes. A raw connection cuts a piece far faster than `[` does.
sized_reader <- function(next_bytes) {
  rest <- NULL
  release <- function() {
    if (!is.null(rest)) close(rest)
    rest <<- NULL
  }
  read <- function(size) {
    if (!is.null(rest)) {
      bytes <- readBin(rest, "raw", size)
      if (length(bytes)) return(bytes)
      release()
    }
    bytes <- next_bytes()
    if (length(bytes) <= size) return(bytes)
    rest <<- rawConnection(bytes)
    readBin(rest, "raw", size)
  }
  list(read = read, close = release)
}

# curl's own parser keeps only the last block of lines, and trailers are a block of their own.
parse_headers <- function(bytes) {
  lines <- strsplit(rawToChar(bytes), "\r?\n", useBytes = TRUE)[[1]]
  lines <- lines[grepl(":", lines, fixed = TRUE, useBytes = TRUE)]
  values <- as.list(sub("^[^:]*: *", "", lines, useBytes = TRUE))
  names(values) <- tolower(sub(":.*", "", lines, useBytes = TRUE))
  values
}

# Something else answered, such as a proxy, or nothing did.
fail_without_verdict <- function(reply, connection) {
  if (reply$status %in% c(0, 100, 200, 502, 503, 504)) {
    fail_without_answer(connection, reply$problem %||% paste("HTTP", reply$status), reply)
  }
  fail(
    "UNKNOWN", "NOT_CUTSCORE", "Something other than Cutscore at ", connection$server,
    " answered with HTTP status ", reply$status, ". Check the address, and any proxy on the way."
  )
}

fail_without_answer <- function(connection, words, reply) {
  check_local_server(connection$server)
  words <- paste0(" (", gsub("\\s+", " ", words), ")")
  if (reply$has_body && reply$status == 200) {
    fail(
      "UNAVAILABLE", "CONNECTION_LOST", "The server at ", connection$server, " was lost during ",
      "the call: it stopped, or the network failed. Its log may say why.", words
    )
  }
  elsewhere <- if (!connection$gateway) {
    " Where a proxy blocks HTTP/2, give the HTTP gateway's URL as `server`."
  }
  fail(
    "UNAVAILABLE", "UNREACHABLE",
    "No answer from a Cutscore server at ", connection$server, ". Start one with 'cutscore ",
    "serve', leave out `server` to use a local one, or check the address and the TLS settings.",
    elsewhere, words
  )
}
