# Columns: terms, then start, stop and event. Prints the seconds inside agreg.fit, then the coefficients, and
# then their standard errors.
library(survival)
script <- sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "read.R"))
table <- read_table(commandArgs(trailingOnly = TRUE)[1])
terms <- ncol(table) - 3
y <- Surv(table[, terms + 1], table[, terms + 2], table[, terms + 3])
x <- table[, 1:terms, drop = FALSE]
rm(table)
seconds <- system.time(
  fit <- agreg.fit(x, y, NULL, NULL, NULL, coxph.control(), NULL, "efron", NULL, resid = FALSE)
)[["elapsed"]]
# Sex has no coefficient for a disease of one sex.
found <- c(seconds, fit$coefficients, sqrt(diag(fit$var)))
cat(format(replace(found, is.na(found), NaN), digits = 15), "\n")
