# Held-out scores of glmnet's Cox model, with ridge or lasso and the penalty chosen by cross-validation for each outcome.
# The table has the features, each person's fold (-1 if never held out), and then the outcomes' exits and events.
suppressMessages(library(glmnet))
script <- sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "read.R"))
arguments <- commandArgs(trailingOnly = TRUE)
table <- read_table(arguments[1])
outcomes <- as.integer(arguments[2])
features <- ncol(table) - 1 - 2 * outcomes
x <- table[, 1:features]
fold <- table[, features + 1]
scores <- matrix(0, nrow(table), outcomes)
set.seed(1)
for (k in seq_len(outcomes)) {
  exits <- table[, features + 1 + k]
  events <- table[, features + 1 + outcomes + k]
  for (held_out in unique(fold[fold >= 0])) {
    rows <- fold != held_out & exits > 0
    inner <- sample(rep_len(1:3, sum(rows)))
    fits <- lapply(c(0, 1), function(alpha) {
      lowest <- if (features > 100) c(3e-4, 0.1) else c(1e-4, 0.003)
      cv.glmnet(x[rows, ], survival::Surv(exits[rows], events[rows]),
        family = "cox", alpha = alpha, foldid = inner, nlambda = 20, lambda.min.ratio = lowest[alpha + 1],
        cox.ties = "breslow"
      )
    })
    best <- fits[[which.min(sapply(fits, function(fit) min(fit$cvm)))]]
    scores[fold == held_out, k] <- predict(best, x[fold == held_out, ], s = "lambda.min")
  }
}
writeBin(as.vector(scores), arguments[3])
cat(outcomes, "\n")
