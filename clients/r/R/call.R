# One call, from the user's arguments to a result.

# Waits before each retry. A busy server is worth a longer wait than one that does not answer.
retry_seconds <- c(0.05, 0.2, 0.5)
busy_retry_seconds <- c(retry_seconds, 1, 2, 4, 8)
gone_reasons <- c("CONNECTION_LOST", "STOPPING")

# Every function in analyses.R comes here. `given` holds its arguments that are not NULL. An
# analysis needs a method only to take R's own kinds of argument, such as a formula.
run_analysis <- function(analysis, given) UseMethod("run_analysis")

run_analysis.default <- function(analysis, given) send_request(new_request(analysis, given), given)

new_request <- function(analysis, given) {
  options <- given[names(given) %in% names(analysis$options)]
  is_input <- vapply(names(options), function(name) {
    option <- analysis$options[[name]]
    value <- options[[name]]
    option$kind == "table" || (option$table && (is.list(value) || is.matrix(value)))
  }, NA)
  inputs <- c(options[is_input], given[names(given) == "data"]) # the data go last
  is_file <- vapply(inputs, inherits, NA, "cutscore_file")
  values <- checked_values(analysis, options[!is_input])
  texts <- as.character(unlist(Filter(is.character, values), use.names = FALSE))
  list(
    analysis = analysis,
    values = values,
    texts = texts,
    tags = texts[grepl("^\\.[A-Za-z_]$", texts)],
    files = lapply(inputs[is_file], unclass),
    tables = Map(as_table, inputs[!is_file], names(inputs)[!is_file])
  )
}

send_request <- function(request, given) {
  force(request) # a slip in an option should not wait for a server to start
  progress <- progress_display(given[["progress"]], request$tables$data$rows)
  on.exit(progress$close())
  connection <- resolve_connection(given)
  attempt <- if (connection$gateway) call_gateway else call_grpc
  deadline <- seconds_now() + connection$timeout
  retries <- 0
  told <- NULL
  repeat {
    outcome <- tryCatch(
      attempt(request, connection, deadline - seconds_now(), progress$update),
      cutscore_error = identity
    )
    if (!inherits(outcome, "cutscore_error")) return(outcome)
    retries <- retries + 1
    # A server that went away during the call is not reported as never started.
    is_still_gone <- outcome$reason == "UNREACHABLE" && isTRUE(told$reason %in% gone_reasons)
    if (!is_still_gone) told <- outcome
    Sys.sleep(wait_before_retry(told, retries, deadline, connection$timeout))
  }
}

# Raises the error unless the call is worth another try.
wait_before_retry <- function(error, retries, deadline, timeout) {
  # curl and the server both watch the clock, and either may be the first to give up.
  is_cut_off <- error$reason %in% c("UNREACHABLE", "CONNECTION_LOST", "DEADLINE_EXCEEDED")
  if (is_cut_off && seconds_now() > deadline - 0.01) {
    fail("DEADLINE_EXCEEDED", "DEADLINE", "The call took longer than `timeout`, ", timeout, " s.")
  }
  waits <- if (error$reason == "MAX_CALLS") busy_retry_seconds else retry_seconds
  # The clock spreads clients out, so that the user's random numbers are left alone.
  wait <- waits[retries] * (0.5 + (seconds_now() * 1000) %% 0.5)
  if (error$status != "UNAVAILABLE" || is.na(wait) || seconds_now() + wait > deadline) stop(error)
  wait
}

seconds_now <- function() as.double(Sys.time())

# The arguments of the function that calls this, without those left NULL.
given_arguments <- function(frame, ...) {
  known <- setdiff(names(frame), "...")
  refuse_extras(sort(known), ...)
  Filter(Negate(is.null), mget(known, frame))
}
