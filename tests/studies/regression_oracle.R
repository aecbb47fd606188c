# Evaluates each line of a file with the table as `d`, and writes the numbers that it gives.
# Usage: regression_oracle.R TABLE.csv LINES.txt OUTPUT.csv
library(survival)
arguments <- commandArgs(trailingOnly = TRUE)
d <- read.csv(arguments[1])
tight <- coxph.control(eps = 1e-11, toler.chol = 1e-12, iter.max = 50)
with_errors <- function(fit, covariance = vcov(fit)) c(coef(fit), sqrt(diag(covariance))[seq_along(coef(fit))])
lines <- readLines(arguments[2])
results <- lapply(seq_along(lines), function(i) data.frame(line = i, value = as.numeric(eval(parse(text = lines[i])))))
write.csv(do.call(rbind, results), arguments[3], row.names = FALSE)
