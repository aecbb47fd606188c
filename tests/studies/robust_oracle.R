# Usage: Rscript robust_oracle.R OUT. Reads people.csv: time, event, died, age, x, smoker, centre, weight, family.
# Writes what survival gives with weights and clusters, from its residuals and influences.
library(survival)
d <- read.csv("people.csv")
found <- list()
add <- function(name, value) found[[length(found) + 1]] <<- data.frame(name = name, value = as.vector(value))

# The robust score test that the products of the terms with Kaplan-Meier time have coefficients of 0.
score_test <- function(name, d, strata) {
  fit <- coxph(reformulate(c("x", "smoker", strata), quote(Surv(start, stop, event))), d, weights = weight)
  free <- survfit(Surv(start, stop, event) ~ 1, d)
  split <- survSplit(Surv(start, stop, event) ~ ., d, cut = unique(d$stop[d$event == 1]))
  split$g <- 1 - stepfun(free$time, c(1, free$surv), right = TRUE)(split$stop)
  wide <- coxph(reformulate(c("x", "smoker", "I(x * g)", "I(smoker * g)", strata), quote(Surv(start, stop, event))), split,
                weights = weight, init = c(coef(fit), 0, 0), iter.max = 0, robust = FALSE, x = TRUE)
  scores <- rowsum(split$weight * residuals(wide, "score"), split$family)
  information <- solve(wide$var)
  efficient <- scores[, 3:4] - scores[, 1:2] %*% solve(information[1:2, 1:2], information[1:2, 3:4])
  total <- colSums(efficient)
  add(name, c(total^2 / colSums(efficient^2), total %*% solve(crossprod(efficient), total)))
}
score_test("followup", transform(d, start = 0, stop = time), NULL)
score_test("age", transform(d, start = age, stop = age + time), "strata(centre)")

fit <- coxph(Surv(time, event) ~ x + smoker, d, weights = weight, cluster = family)
size <- tapply(d$weight^2 * d$event, d$family, sum)
clusters <- sum(size)^2 / sum(size^2)
add("margin", qt(0.975, clusters - 1) * sqrt(diag(vcov(fit)) * clusters / (clusters - 1)))
add("c_index", concordance(Surv(time, event) ~ predict(fit), d, weights = weight, reverse = TRUE)$concordance)

for (own in split(d, d$smoker)) {
  clusters <- length(unique(own$family))
  widening <- qt(0.975, clusters - 1) * sqrt(clusters / (clusters - 1))
  rate <- sum(own$event) / sum(own$time)
  add("rate_margin", widening * sqrt(sum(rowsum(own$event - rate * own$time, own$family)^2)) / sum(own$event))
  curve <- survfit(Surv(time, factor(ifelse(event, 1, 2 * died), 0:2)) ~ 1, own, id = id, influence = TRUE)
  influences <- curve$influence.pstate[, 1 + sum(curve$time <= 4), 2]
  add("incidence_margin", widening * sqrt(sum(rowsum(influences, own$family)^2)))
}
write.csv(do.call(rbind, found), commandArgs(TRUE)[1], row.names = FALSE)
