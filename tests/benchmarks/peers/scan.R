# Columns: features, of which the first two are the adjustments, then age, exits and events.
# Prints the seconds inside coxph.fit, then each fit's last coefficient and its standard error.
library(survival)
script <- sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "read.R"))
arguments <- commandArgs(trailingOnly = TRUE)
table <- read_table(arguments[1])
outcomes <- as.integer(arguments[2])
features <- ncol(table) - 1 - 2 * outcomes
control <- coxph.control()
seconds <- 0
found <- c()
for (k in seq_len(outcomes)) {
  rows <- table[table[, features + 1 + k] > 0, ]
  y <- Surv(rows[, features + 1 + k], rows[, features + 1 + outcomes + k])
  for (j in 3:features) {
    for (columns in list(j, c(1, 2, j))) {
      x <- rows[, columns, drop = FALSE]
      seconds <- seconds + system.time(
        fit <- coxph.fit(x, y, NULL, NULL, NULL, control, NULL, "efron", NULL, resid = FALSE),
        gcFirst = FALSE
      )[["elapsed"]]
      found <- c(found, tail(fit$coefficients, 1), sqrt(tail(diag(fit$var), 1)))
    }
  }
}
cat(format(c(seconds, found), digits = 15), "\n")
