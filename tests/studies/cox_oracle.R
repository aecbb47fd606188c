# Cox fits and held-out concordance from R's survival package.
# Input: a row for each outcome and person at risk, with outcome, set, entry, exit, event, stratum and the terms.
# Usage: cox_oracle.R INPUT.csv TIES RIDGE OUTPUT.csv
library(survival)
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1], check.names = FALSE)
theta <- as.numeric(arguments[3])
terms <- setdiff(names(rows), c("outcome", "set", "entry", "exit", "event", "stratum"))
results <- lapply(split(rows, rows$outcome), function(people) {
  train <- people[people$set == "train", ]
  test <- people[people$set == "test", ]
  x <- as.matrix(train[terms])
  formula <- if (theta > 0) {
    Surv(entry, exit, event) ~ ridge(x, theta = theta, scale = FALSE) + strata(stratum)
  } else {
    Surv(entry, exit, event) ~ x + strata(stratum)
  }
  fit <- coxph(formula, train, ties = arguments[2], control = coxph.control(eps = 1e-11, toler.chol = 1e-12, iter.max = 50))
  # Summed term by term, so that people with the same values get the same score.
  test$score <- Reduce(`+`, Map(`*`, test[terms], ifelse(is.na(coef(fit)), 0, coef(fit))))
  c_index <- concordance(Surv(entry, exit, event) ~ score, test, reverse = TRUE)$concordance
  data.frame(outcome = people$outcome[1], term = terms, coefficient = unname(coef(fit)),
             error = ifelse(is.na(coef(fit)), NA, sqrt(diag(fit$var))), likelihood = fit$loglik[2], c_index = c_index)
})
write.csv(do.call(rbind, results), arguments[4], row.names = FALSE)
