# Makes a call through the HTTP gateway: the same Arrow streams as a multipart form, and the same
# messages in answer.

call_gateway <- function(request, connection, seconds, progress) {
  scratch <- rawConnection(raw(), "r+b")
  on.exit(close(scratch))
  # Unlike anything in the data, without a draw from the user's random numbers.
  boundary <- sprintf("%s-%.0f", basename(tempfile("cutscore-")), 1e6 * seconds_now())
  answer <- answer_collector(request$analysis, progress)
  rest <- raw()
  reply <- transfer(
    connection, paste0("/v1/", request$analysis$name, "?format=messages"),
    c("content-type" = paste0("multipart/form-data; boundary=", boundary)), seconds,
    form_source(request, boundary, scratch, progress),
    message_splitter(answer$add, function(bytes) rest <<- c(rest, bytes))
  )
  check_gateway_status(reply, rest, connection)
  answer$result()
}

form_source <- function(request, boundary, scratch, progress) {
  heading <- function(name, file = FALSE) {
    filename <- if (file) sprintf("; filename=\"%s\"", name) else ""
    form <- "--%s\r\nContent-Disposition: form-data; name=\"%s\"%s\r\n\r\n"
    charToRaw(sprintf(form, boundary, name, filename))
  }
  line_end <- charToRaw("\r\n")
  fields <- Map(function(value, option) {
    c(heading(option$name), charToRaw(field_text(value, option)), line_end)
  }, request$values, request$analysis$options[names(request$values)])
  files <- Map(function(content, name) {
    c(heading(name, file = TRUE), content, line_end)
  }, request$files, names(request$files))
  tables <- Map(function(table, name) {
    # The gateway is silent until it has the whole form.
    on_rows <- function(rows) progress(paste("Sending", name), rows, table$rows)
    list(heading(name, file = TRUE), ipc_source(table, scratch, request$tags, on_rows), line_end)
  }, request$tables, names(request$tables))
  closing <- charToRaw(sprintf("--%s--\r\n", boundary))
  chained(c(fields, files, unlist(tables, recursive = FALSE), list(closing)))
}

field_text <- function(value, option) {
  if (is.double(value)) value <- sprintf("%.17g", value)
  if (!option$repeated) return(as.character(value))
  paste0("\"", gsub("\"", "\"\"", value, fixed = TRUE), "\"", collapse = ",")
}

# One source from several parts: bytes, or other sources.
chained <- function(parts) {
  function() {
    while (length(parts)) {
      part <- parts[[1]]
      bytes <- if (is.raw(part)) part else part()
      if (is.raw(part) || is.null(bytes)) parts <<- parts[-1]
      if (!is.null(bytes)) return(bytes)
    }
    NULL
  }
}

# The gateway's verdict outranks curl's error: one that refuses early also breaks off the upload.
# An error is JSON, and follows any messages as the `rest`.
check_gateway_status <- function(reply, rest, connection) {
  is_answer <- identical(reply$headers[["content-type"]], "application/x-cutscore-messages")
  if (is_answer && !length(rest) && is.null(reply$problem)) return(invisible())
  told <- if (is_answer || !is.null(reply$headers[["cutscore-reason"]])) {
    tryCatch(jsonlite::parse_json(as_utf8(rawToChar(rest)))$error, error = function(error) NULL)
  }
  if (is.null(told)) fail_without_verdict(reply, connection)
  fail_as_told(told$status, told$message, told)
}
