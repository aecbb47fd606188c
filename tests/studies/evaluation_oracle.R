# Independent values of the evaluation's statistics, from R's survival and stats packages.
# Usage: Rscript evaluation_oracle.R PEOPLE.csv HORIZON "CURVE TIMES" OUT.csv
# PEOPLE has a row for each person at risk: time, status (0 censored, 1 event, 2 death), origin (the baseline
# on the scale of C), fold, age, male, adjust, score, risk and cutoff. Times are in the unit of HORIZON.
suppressMessages(library(survival))
arguments <- commandArgs(TRUE)
d <- read.csv(arguments[1])
horizon <- as.numeric(arguments[2])
years <- as.numeric(strsplit(arguments[3], " ")[[1]])
out <- list()
d$event <- d$status == 1
d$exit <- d$origin + d$time
folds <- split(d, d$fold)

harrell <- function(formula, data) {
  count <- concordance(formula, data = data, reverse = TRUE)$count
  if (is.matrix(count)) colSums(count)[1:3] else count[1:3]
}
c_of <- function(count) (count[[1]] + count[[3]] / 2) / sum(count)
pairs <- Reduce(`+`, lapply(folds, function(f) harrell(Surv(origin, exit, event) ~ score, f)))
out$pairs <- pairs
out$c_index <- c_of(pairs)
groups <- Filter(function(g) any(g$event) && nrow(g) > 1, split(d, list(d$fold, floor(d$age), d$male)))
out$c_within_age_sex <- c_of(Reduce(`+`, lapply(groups, function(g) harrell(Surv(origin, exit, event) ~ score, g))))
out$auc <- sum(sapply(folds, function(f) wilcox.test(f$score[f$event], f$score[!f$event], exact = FALSE)$statistic)) /
  sum(sapply(folds, function(f) sum(f$event) * sum(!f$event)))

# The reverse Kaplan-Meier curve. Failures come before censorings at the same time, so they leave just before.
uncensored <- function(time, failed) {
  fit <- survfit(Surv(time - 1e-4 * failed, !failed) ~ 1, timefix = FALSE)
  stepfun(fit$time, c(1, fit$surv))
}
weighted_pairs <- function(f, marker, weight_at, limit) {
  rowSums(vapply(which(f$event & f$exit < limit), function(i) {
    t <- f$exit[i]
    others <- marker[f$origin < t & (f$exit > t | (f$exit == t & !f$event))]
    weight_at(t)^2 * c(sum(marker[i] > others), sum(marker[i] < others), sum(marker[i] == others))
  }, numeric(3)))
}
uno <- function(data, marker, limit) {
  c_of(Reduce(`+`, lapply(split(data, data$fold), function(f) {
    f[c("origin", "exit")] <- round(f[c("origin", "exit")], 6)
    if (all(f$origin == 0)) {
      g <- uncensored(f$exit, f$event)
      weight_at <- function(t) if (g(t) > 0) 1 / g(t) else 0
    } else {
      s <- survfit(Surv(origin, exit, event) ~ 1, f)
      weight_at <- function(t) {
        followed <- sum(f$origin < t & f$exit > t)
        if (followed > 0) nrow(f) * s$surv[match(t, s$time)] / followed else 0
      }
    }
    weighted_pairs(f, f[[marker]], weight_at, limit)
  })))
}
out$uno_c <- uno(d, "score", Inf)

r <- d[!is.na(d$risk), ]
out$uno_c_at_horizon <- uno(transform(r, origin = 0, exit = time), "risk", horizon)
failed <- r$status > 0 & r$time <= horizon
g <- uncensored(r$time, r$status > 0)
r$weight <- ifelse(failed, 1 / g(r$time - 1e-5), (r$time >= horizon) / g(horizon - 1e-5)) / nrow(r)
r$case <- failed & r$event
incidence <- function(data, times) {
  fit <- summary(survfit(Surv(time, factor(status, 0:2)) ~ 1, data, conf.type = "log-log"), times = times)
  list(value = fit$pstate[, 2], lower = fit$lower[, 2], upper = fit$upper[, 2])
}
out$observed_risk <- incidence(r, horizon)$value
out$expected_risk <- mean(r$risk)
out$observed_expected <- out$observed_risk / out$expected_risk
out$brier <- sum(r$weight * (r$case - r$risk)^2)
out$scaled_brier <- 1 - out$brier / sum(r$weight * (r$case - out$observed_risk)^2)
ordered <- Reduce(`+`, lapply(split(r, r$fold), function(f) {
  mass <- outer(f$weight[f$case], f$weight[!f$case])
  c(sum(mass * (sign(outer(f$risk[f$case], f$risk[!f$case], "-")) + 1) / 2), sum(mass))
}))
out$auc_at_horizon <- ordered[1] / ordered[2]
out$calibration_slope <- coef(glm(case ~ qlogis(risk), quasibinomial, r[r$risk > 0, ], weights = weight * nrow(r),
                                  control = list(epsilon = 1e-13)))[2]
out$sensitivity <- with(r[r$case, ], weighted.mean(risk >= cutoff, weight))
out$specificity <- with(r[!r$case, ], weighted.mean(risk < cutoff, weight))
out$youden <- out$sensitivity + out$specificity - 1
thresholds <- c(0, 0.02, 0.05, 0.2)
out$net_benefit <- sapply(thresholds, function(p) with(r[r$risk >= p, ], sum(weight * ifelse(case, 1, -p / (1 - p)))))
out$standardised_net_benefit <- s <- out$net_benefit / out$observed_risk
out$net_benefit_area <- sum(diff(thresholds) * (head(s, -1) + tail(s, -1)) / 2)

part_of <- function(x, parts) findInterval(x, quantile(x, 1:(parts - 1) / parts), left.open = TRUE)
tenths <- split(r, part_of(r$risk, 10))
out$`calibration/expected` <- sapply(tenths, function(t) mean(t$risk))
out$`calibration/observed` <- sapply(tenths, function(t) incidence(t, horizon)$value)

d$tertile <- factor(ave(d$score, d$fold, FUN = function(x) part_of(x, 3)))
d$z <- ave(d$score, d$fold, FUN = function(x) as.vector(scale(x)))
km <- summary(survfit(Surv(time, event) ~ tertile, d, conf.type = "log-log"), times = years)
out$`tertiles/at_risk` <- km$n.risk
out$`tertiles/survival` <- km$surv
out$`tertiles/survival_interval` <- c(rbind(km$lower, km$upper))
aj <- lapply(split(d, d$tertile), incidence, years)
out$`tertiles/incidence` <- unlist(lapply(aj, `[[`, "value"))
out$`tertiles/incidence_interval` <- unlist(lapply(aj, function(a) c(rbind(a$lower, a$upper))))
out$`tertiles/log_rank` <- survdiff(Surv(time, event) ~ tertile, d)$chisq
out$`tertiles/log_rank_p` <- pchisq(out$`tertiles/log_rank`, 2, lower.tail = FALSE)
d$adjust_missing <- is.na(d$adjust)
d$adjust[d$adjust_missing] <- 0
cox <- function(term) {
  fit <- summary(coxph(reformulate(c("age", "male", "adjust", "adjust_missing", "strata(fold)", term),
                                   "Surv(origin, exit, event)"), d, eps = 1e-11))
  cbind(fit$conf.int[, c(1, 3, 4)], fit$coefficients[, 5])[-(1:4), , drop = FALSE]
}
ratios <- rbind(cox("tertile"), cox("z"))
out$`tertiles/hazard_ratio` <- ratios[, 1]
out$`tertiles/hazard_ratio_interval` <- c(t(ratios[, 2:3]))
out$`tertiles/hazard_ratio_p` <- ratios[, 4]

write.csv(data.frame(name = rep(names(out), lengths(out)), value = sprintf("%.17g", unlist(out))), arguments[4], row.names = FALSE)
