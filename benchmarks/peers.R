# Times one peer on a CSV with columns id, time, y, follow_up and event. against_peers.py calls it.
# JMbayes2 also reads any further markers, y1, y2 and so on.
#   Rscript peers.R PACKAGE FILE REPEATS
# Prints lines of "name value". Times are median CPU seconds, without loading or reading.

arguments <- commandArgs(trailingOnly = TRUE)
peer <- arguments[1]
if (!requireNamespace(peer, quietly = TRUE)) quit(status = 3)
suppressMessages(library(peer, character.only = TRUE))
results <- read.csv(arguments[2])
results$id <- match(results$id, unique(results$id))
patients <- results[!duplicated(results$id), ]
set.seed(1)

say <- function(name, value) cat(name, format(as.numeric(value), digits = 15), "\n")

timed <- function(name, work, repeats = as.integer(arguments[3])) {
  seconds <- numeric(repeats)
  for (k in seq_len(repeats)) {
    seconds[k] <- sum(system.time(capture.output(value <- work()))[c(1, 2, 4, 5)])
  }
  say(name, median(seconds))
  value
}

if (peer == "lme4") {
  model <- timed("seconds", function() lmer(y ~ time + (time | id), results, REML = FALSE))
  say("log_likelihood", logLik(model))
} else if (peer == "matrixdist") {
  died <- patients$event == 1
  model <- timed("seconds", function() {
    start <- ph(structure = "coxian", dimension = 3)
    fit(start, patients$follow_up[died], rcen = patients$follow_up[!died], stepsEM = 1000)
  })
} else {
  # Their two starting models are not counted.
  mixed <- nlme::lme(y ~ time, results, ~ time | id, control = list(opt = "optim"))
  cox <- survival::coxph(survival::Surv(follow_up, event) ~ 1, patients, x = TRUE)
  if (peer == "JMbayes2") {
    others <- lapply(grep("^y[0-9]", names(results), value = TRUE), function(marker) {
      given <- list(reformulate("time", marker), results, ~ time | id, control = list(opt = "optim"))
      do.call(nlme::lme, given)
    })
    model <- timed("seconds", function() jm(cox, c(list(mixed), others), time_var = "time", cores = 1))
  } else {
    model <- timed("seconds", function() {
      jointModel(mixed, cox, timeVar = "time", method = "weibull-PH-aGH")
    })
    say("log_likelihood", logLik(model))
    if (length(arguments) > 3) {
      at <- as.numeric(arguments[5])
      known <- results[results$id == as.integer(arguments[4]) & results$time <= at, ]
      times <- seq(at, 2 * at, length.out = 36)[-1]
      model <- timed("forecast_seconds", function() {
        survfitJM(model, known, survTimes = times, last.time = at)
      }, repeats = 3)
    }
  }
}
