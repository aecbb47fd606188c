# Columns: features, age, exits, events. Prints the seconds inside survival's bare fitters, then the coefficients.
library(survival)
script <- sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "read.R"))
arguments <- commandArgs(trailingOnly = TRUE)
table <- read_table(arguments[1])
outcomes <- as.integer(arguments[2])
features <- ncol(table) - 1 - 2 * outcomes
seconds <- 0
coefficients <- c()
for (k in seq_len(as.integer(arguments[4]))) {
  rows <- table[table[, features + 1 + k] > 0, ]
  x <- rows[, 1:features]
  age <- rows[, features + 1]
  exit <- rows[, features + 1 + k]
  event <- rows[, features + 1 + outcomes + k]
  on_age <- arguments[3] == "age"
  y <- if (on_age) Surv(age, age + exit, event) else Surv(exit, event)
  fitter <- if (on_age) agreg.fit else coxph.fit
  seconds <- seconds + system.time(
    fit <- fitter(x, y, NULL, NULL, NULL, coxph.control(), NULL, "efron", NULL, resid = FALSE)
  )[["elapsed"]]
  coefficients <- c(coefficients, fit$coefficients)
}
cat(format(c(seconds, coefficients), digits = 15), "\n")
