# With room for one call, the next is answered only if the work of the last has stopped.
server <- running_server("--max-calls=1")

quick_oda(mtcars, am ~ wt, server = server$grpc) # so that the kernels are loaded

test_that("a time-out cancels the work", {
  for (address in c(server$grpc, server$http)) {
    expect_refusal(
      endless_oda(server = address, timeout = 0.5), "`timeout`, 0.5 s", "cutscore_deadline_error"
    )
    expect_free(address)
  }
})

test_that("Ctrl-C cancels the work, inside a callback or between two", {
  skip_on_os("windows")
  connections <- nrow(showConnections(all = TRUE))
  for (pause in list(function() NULL, function() Sys.sleep(5))) {
    press <- function(...) {
      tools::pskill(Sys.getpid(), tools::SIGINT)
      pause()
    }
    outcome <- tryCatch(endless_oda(server = server$grpc, progress = press), interrupt = identity)
    expect_s3_class(outcome, "interrupt")
    expect_free(server$grpc)
  }
  expect_equal(nrow(showConnections(all = TRUE)), connections)
})

test_that("an error in the progress function is raised as itself, and cancels the work", {
  for (address in c(server$grpc, server$http)) {
    refuse_work <- function(stage, ...) if (stage != "Sending data") stop("mine")
    expect_error(endless_oda(server = address, progress = refuse_work), "mine")
    expect_free(address)
  }
})

test_that("a busy server is tried again", {
  for (address in c(server$grpc, server$http)) {
    before <- sum(call_statuses(server) == "UNAVAILABLE")
    inner <- NULL
    endless_oda(server = server$grpc, seconds = 1, progress = function(...) {
      inner <<- inner %||% quick_oda(mtcars, am ~ wt, server = address)
    })
    expect_equal(inner$summary$n, 32)
    expect_gt(sum(call_statuses(server) == "UNAVAILABLE"), before)
  }
})

test_that("a refusal is not tried again", {
  expect_refusal(quick_oda(mtcars, class = "nothing", server = server$grpc), "no column")
  expect_free(server$grpc)
  wait_for(function() which(call_statuses(server) == "INVALID_ARGUMENT"))
  expect_equal(sum(call_statuses(server) == "INVALID_ARGUMENT"), 1)
})

test_that("a server that falls silent is given up", {
  skip_on_os("windows")
  local_mocked_bindings(silence_seconds = 1, retry_seconds = numeric())
  server$process$suspend()
  withr::defer(server$process$resume())
  # Side by side, since curl takes some seconds to judge a speed.
  reasons <- parallel::mclapply(c(server$grpc, server$http), function(address) {
    tryCatch(quick_oda(mtcars, am ~ wt, server = address), error = function(error) error$reason)
  })
  expect_equal(reasons, list("UNREACHABLE", "UNREACHABLE"))
})

test_that("a server that dies mid-call gives an error that says what to do", {
  skip_on_os("windows")
  waiting <- NULL
  kill_while_busy <- function(...) {
    if (!is.null(waiting)) return()
    system(paste("(sleep 0.5; kill -9", server$process$get_pid(), ")"), wait = FALSE)
    waiting <<- tryCatch(quick_oda(mtcars, am ~ wt, server = server$http), error = identity)
  }
  error <- expect_refusal(
    endless_oda(server = server$grpc, progress = kill_while_busy),
    "was lost during the call", "cutscore_unavailable_error"
  )
  expect_equal(error$reason, "CONNECTION_LOST")
  expect_equal(waiting$reason, "UNREACHABLE") # and no longer that the server is busy
})

test_that("an error that follows the gateway's progress is the server's own", {
  skip_on_os("windows")
  hasty <- running_server("--drain-seconds=0")
  stop_server <- function(stage, ...) if (stage != "Sending data") hasty$process$interrupt()
  error <- expect_refusal(
    endless_oda(server = hasty$http, progress = stop_server), "stopping", "cutscore_error"
  )
  expect_equal(error$reason, "STOPPING")
})
