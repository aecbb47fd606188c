# The same table as cox.R. Prints the seconds of one lasso path for each outcome asked for.
suppressMessages(library(glmnet))
script <- sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "read.R"))
arguments <- commandArgs(trailingOnly = TRUE)
table <- read_table(arguments[1])
outcomes <- as.integer(arguments[2])
features <- ncol(table) - 1 - 2 * outcomes
seconds <- 0
for (k in seq_len(as.integer(arguments[3]))) {
  rows <- table[table[, features + 1 + k] > 0, ]
  y <- survival::Surv(rows[, features + 1 + k], rows[, features + 1 + outcomes + k])
  seconds <- seconds + system.time(
    glmnet(rows[, 1:features], y, family = "cox", nlambda = 50, lambda.min.ratio = 0.01, cox.ties = "breslow")
  )[["elapsed"]]
}
cat(seconds, "\n")
