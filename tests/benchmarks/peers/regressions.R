# Columns: features, age, exits, events, died. Prints the seconds to fit the first outcome, then its coefficients.
library(survival)
script <- sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "read.R"))
arguments <- commandArgs(trailingOnly = TRUE)
table <- read_table(arguments[1])
outcomes <- as.integer(arguments[2])
features <- ncol(table) - 2 - 2 * outcomes
rows <- table[table[, features + 2] > 0, ]
x <- rows[, 1:features]
exit <- rows[, features + 2]
event <- rows[, features + 2 + outcomes]
path_end <- function(...) {
  fit <- glmnet::glmnet(x, ..., nlambda = 50, lambda.min.ratio = 0.01)
  fit$beta[, ncol(fit$beta)]
}
if (startsWith(arguments[3], "lasso")) {
  # By default glmnet ends a path once the deviance levels off. On uncentred ages its Cox path misses the optimum.
  glmnet::glmnet.control(fdev = 0)
  x <- scale(x)
}
seconds <- system.time(
  coefficients <- switch(arguments[3],
    fine_gray = cmprsk::crr(exit, ifelse(event == 1, 1, 2 * rows[, ncol(rows)]), x)$coef,
    lasso_cox = path_end(Surv(exit, event), "cox", cox.ties = "breslow"),
    lasso_logistic = path_end(event, "binomial"),
    coef(survreg(Surv(exit, event) ~ x, dist = arguments[3]))[-1]
  )
)[["elapsed"]]
cat(format(c(seconds, coefficients), digits = 15), "\n")
