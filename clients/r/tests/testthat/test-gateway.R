server <- running_server()

both_ways <- function(analyse, ...) {
  lapply(c(server$grpc, server$http), function(address) {
    outcome <- tryCatch(analyse(..., server = address), cutscore_error = identity)
    structure(outcome, connection = NULL)
  })
}

test_that("the gateway gives the results that gRPC gives", {
  test <- simulated_test()
  results <- both_ways(
    classification_accuracy, data.frame(test$responses, school = factor(2:1, 2:1)),
    items = test$items, scaling = 1, cuts = c(-1 / 3, 0.1 + 0.2), group = "school",
    labels = c("S\u00fcd, \"low\"", "a=b&c", "--"), method = c("latent", "livingston_lewis"),
    prior = data.frame(theta = -4:4, weight = stats::dnorm(-4:4)), examinees = TRUE, html = TRUE
  )
  expect_s3_class(results[[1]], "cutscore_accuracy")
  expect_identical(results[[2]], results[[1]])
  results <- both_ways(
    optimal_discriminant, iris[c(TRUE, FALSE), ], Species ~ .,
    holdout = iris[c(FALSE, TRUE), ], iterations = 200, seed = 1e15, priors = FALSE
  )
  expect_s3_class(results[[1]], "cutscore_oda")
  expect_identical(results[[2]], results[[1]])
})

test_that("large data, no data and a program's own file go through the gateway", {
  results <- both_ways(classification_accuracy, simulated_scores(3e5), cuts = 0, examinees = TRUE)
  expect_equal(nrow(results[[1]]$examinees), 3e5)
  expect_identical(results[[2]], results[[1]])
  items <- withr::local_tempfile(lines = sprintf("1\tq%d\t1\t1\t2\t2\t%d\t1.2", 1:5, -2:2))
  results <- both_ways(classification_accuracy, items = items, population = c(0, 1), cuts = 0)
  expect_equal(results[[1]]$items$b, (2:-2) / 1.2)
  expect_identical(results[[2]], results[[1]])
})

test_that("the gateway's errors are the same conditions", {
  errors <- both_ways(classification_accuracy, data.frame(theta = 0, se = c(1, -1)), cuts = 0)
  expect_equal(errors[[1]]$row, 2)
  expect_identical(errors[[2]], errors[[1]])
  errors <- both_ways(classification_accuracy, simulated_scores(5), cuts = 0, weight = "absent")
  expect_equal(errors[[1]]$option, "weight")
  expect_identical(errors[[2]], errors[[1]])
})

test_that("an upload's progress counts the rows", {
  seen <- NULL
  record <- function(stage, done, total) {
    if (stage == "Sending data") seen <<- rbind(seen, c(done, total))
  }
  classification_accuracy(simulated_scores(6e5), cuts = 0, server = server$http, progress = record)
  expect_equal(unique(seen[, 2]), 6e5)
  expect_true(all(diff(seen[, 1]) > 0) && nrow(seen) > 1)
})

test_that("the wrong port or path is an error", {
  analyse <- function(address) quick_oda(mtcars, am ~ wt, server = address)
  expect_refusal(analyse(sub("http://", "", server$http)), "gateway's URL", "cutscore_error")
  expect_refusal(analyse(paste0("http://", server$grpc)), "No answer", "cutscore_error")
  expect_refusal(analyse(paste0(server$http, "/elsewhere")), "/v1/oda", "cutscore_error")
})
