functions <- list(accuracy = classification_accuracy, oda = optimal_discriminant)

sample_value <- function(option) {
  values <- switch(option$kind,
    bool = FALSE, int = 0, float = c(0.1, 1 / 3), str = c("S\u00fcd", "a,b"),
    enum = rev(names(option$choices))
  )
  if (option$repeated) values else values[1]
}

test_that("every field of each spec is an argument that reaches the wire", {
  for (name in names(functions)) {
    analysis <- protocol[[name]]
    # From the .proto file itself, not from the generated list.
    fields <- names(as.list(RProtoBuf::new(message_type(spec_types[[name]]))))
    expect_gt(length(fields), 30)
    values <- lapply(analysis$options[fields], sample_value)
    sent <- NULL
    local_mocked_bindings(send_request = function(request, given) {
      sent <<- message_bytes(spec_message(analysis, request$values))
      list()
    })
    do.call(functions[[name]], c(list(data.frame(x = 1)), values))
    expect_equal(spec_values(analysis, read_message(sent, spec_types[[name]])), values)
  }
})

test_that("every side input is sent as a table, before the data", {
  inputs <- list(accuracy = c("items", "prior", "population"), oda = c("holdout", "rule"))
  for (name in names(functions)) {
    declared <- names(Filter(function(option) option$table, protocol[[name]]$options))
    expect_true(all(inputs[[name]] %in% declared))
    tables <- sapply(c("data", declared), function(input) data.frame(x = 1), simplify = FALSE)
    sent <- NULL
    local_mocked_bindings(send_request = function(request, given) {
      sent <<- names(request$tables)
      list()
    })
    do.call(functions[[name]], tables)
    expect_setequal(sent, names(tables))
    expect_equal(sent[length(sent)], "data")
  }
})

test_that("a slip in an option is refused before anything is sent", {
  local_mocked_bindings(resolve_connection = function(...) stop("sent"))
  scores <- simulated_scores(5)
  expect_refusal(classification_accuracy(scores, cut = 0), "no option 'cut'. Did you mean 'cuts'")
  expect_refusal(classification_accuracy(scores, 0), "by name")
  expect_refusal(classification_accuracy(scores, cuts = c(0, NA)), "`cuts` can't hold NA")
  expect_refusal(classification_accuracy(scores, labels = c("a", NA)), "`labels` can't hold NA")
  expect_refusal(classification_accuracy(scores, cuts = "0"), "`cuts` takes numbers")
  expect_refusal(classification_accuracy(scores, cuts = factor(3)), "`cuts` takes numbers")
  expect_refusal(classification_accuracy(scores, theta = scores$theta), "a column's name")
  expect_refusal(classification_accuracy(scores, scaling = 1:2), "one value, not an integer")
  expect_refusal(classification_accuracy(scores, responses = character()), "is empty")
  expect_refusal(classification_accuracy(scores, first_category = 1.7), "a whole number")
  expect_refusal(classification_accuracy(scores, method = "rudnre"), "one of rudner, latent")
  expect_refusal(classification_accuracy(scores, examinees = "yes"), "TRUE or FALSE")
  expect_refusal(classification_accuracy(scores, key = c(q2 = "A", q1 = "B")), "by position")
  expect_refusal(classification_accuracy("scores.csv"), "Read the file first")
  expect_refusal(optimal_discriminant(scores, iterations = 2^31), "up to 2,147,483,647")
  expect_refusal(optimal_discriminant(scores, seed = 2^53), "a whole number")
})

test_that("numbers given as codes keep every digit", {
  expect_equal(
    as_codes(c(1e5, -9, 0.1, 0.1 + 0.2, -0, TRUE)),
    c("100000", "-9", "0.1", "0.30000000000000004", "0", "1")
  )
})

test_that("the settings reproduce the result", {
  skip_without_server()
  first <- classification_accuracy(simulated_scores(), cuts = c(0, 1), labels = c("\u00c4", 2, 3))
  expect_equal(do.call(classification_accuracy, c(list(simulated_scores()), first$settings)), first)
  first <- optimal_discriminant(iris, Species ~ Sepal.Width, iterations = 200)
  expect_equal(do.call(optimal_discriminant, c(list(iris), first$settings)), first)
})

test_that("set.seed() makes a call repeatable, and `seed` leaves R's generator alone", {
  skip_without_server()
  withr::local_preserve_seed()
  seeded <- function(seed) {
    set.seed(seed)
    optimal_discriminant(mtcars, gear ~ qsec, iterations = 500)$permutations
  }
  expect_identical(seeded(1), seeded(1))
  expect_false(identical(seeded(1), seeded(2)))
  before <- .Random.seed
  expect_equal(optimal_discriminant(mtcars, am ~ wt, seed = 2^40)$summary$seed, 2^40)
  expect_identical(.Random.seed, before)
})
