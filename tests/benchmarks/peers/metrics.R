# METHOD HORIZON FILE...: the mean seconds for one disease and resample, then each file's estimate.
suppressMessages(library(survival))
script <- sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "read.R"))
arguments <- commandArgs(TRUE)
horizon <- as.numeric(arguments[2])
response <- function(d) if (any(d$entry > 0)) Surv(d$entry, d$exit, d$event) else Surv(d$exit, d$event)
# With delayed entry or strata, the faster std.err = FALSE crashes R (survival 3.5 and 3.8).
harrell <- function(d, ..., errors = any(d$entry > 0)) {
  concordancefit(response(d), d$score, ..., reverse = TRUE, std.err = errors)$concordance
}
methods <- list(
  harrell = harrell,
  uno_r = function(d) harrell(d, timewt = "n/G2"),
  within = function(d) harrell(d, strata = floor(d$age) * 2 + d$male, keepstrata = FALSE, errors = TRUE),
  observed = function(d) 1 - summary(survfit(response(d) ~ 1, se.fit = FALSE), times = horizon)$surv,
  tertiles = function(d) {
    y <- response(d)
    d$tertile <- cut(d$score, quantile(d$score, 0:3 / 3), include.lowest = TRUE)
    survfit(y ~ tertile, d, conf.type = "log-log")
    survfit(Surv(exit, factor(event)) ~ tertile, d, se.fit = FALSE)
    survdiff(y ~ tertile, d)
    coxph(y ~ age + male + tertile, d)
    exp(coef(coxph(y ~ age + male + scale(score), d))[[3]])
  }
)
method <- methods[[arguments[1]]]
found <- sapply(arguments[-(1:2)], function(path) {
  d <- setNames(as.data.frame(read_table(path)), c("entry", "exit", "event", "score", "age", "male", "risk"))
  estimate <- method(d)
  c(system.time(method(list2DF(lapply(d, `[`, sample(nrow(d), replace = TRUE)))))[["elapsed"]], estimate)
})
cat(sprintf("%.15g", c(mean(found[1, ]), found[2, ])), "\n")
