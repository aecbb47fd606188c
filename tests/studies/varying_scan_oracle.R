# Time-varying scans, one coxph at a time.
# Usage: varying_scan_oracle.R FOLDER RESULT. It reads people.csv, labs.csv and dx.csv.
library(survival)
arguments <- commandArgs(TRUE)
setwd(arguments[1])
people <- read.csv("people.csv")
labs <- read.csv("labs.csv")
dx <- read.csv("dx.csv")
year <- 365.25
rows <- list()
exact <- coxph.control(eps = 1e-11, toler.chol = 1e-13)
keep <- function(scan, group, feature, outcome, fit, data) {
  last <- length(coef(fit))
  rows[[length(rows) + 1]] <<- data.frame(
    scan, group, feature, outcome, coefficient = coef(fit)[last], standard_error = sqrt(vcov(fit)[last, last]),
    gain = 2 * diff(fit$loglik), people = length(unique(data$id)), events = fit$nevent
  )
}

episodes <- function(outcome, lag) {
  first <- dx[dx$code == outcome, ]
  onset <- if (outcome == "death") ifelse(people$died == 1, people$end, NA) else first$day[match(people$id, first$id)]
  base <- transform(people, stop = pmin(end, onset, na.rm = TRUE), status = !is.na(onset) & onset <= end)
  base <- base[base$stop > 0, ]
  cut <- tmerge(base[c("id", "age", "centre", "w")], base, id = id, ill = event(stop, status))
  a <- dx[dx$code == "A" & dx$id %in% base$id, ]
  cut <- tmerge(cut, a, id = id, history_A = tdc(day + lag))
  cut <- tmerge(cut, a, id = id, over = tdc(day + lag + 3 * year))
  cut$recent_A <- cut$history_A - cut$over
  tmerge(cut, labs[labs$id %in% base$id, ], id = id, x = tdc(day + lag, value))
}

for (outcome in c("B", "death")) {
  data <- episodes(outcome, year / 2)
  fit <- function(terms, data, ...) {
    coxph(as.formula(paste("Surv(tstart, tstop, ill) ~", terms, "+ strata(centre)")), data, control = exact, ...)
  }
  pieces <- survSplit(Surv(tstart, tstop, ill) ~ ., data, cut = 3 * year, episode = "period")
  for (feature in c("history_A", "recent_A")) {
    keep("map", "crude", feature, outcome, fit(feature, data), data)
    keep("map", "adjusted", feature, outcome, fit(paste("age +", feature), data), data)
    for (period in 1:2) {
      part <- pieces[pieces$period == period, ]
      keep("map", paste0("variants/", period - 1), feature, outcome, fit(paste("age +", feature), part), part)
    }
  }
  data <- episodes(outcome, 0)
  for (feature in c("history_A", "x")) {
    terms <- paste("Surv(tstart, tstop, ill) ~ age +", if (feature == "x") "history_A +", feature)
    weighted <- coxph(as.formula(terms), data, weights = w, cluster = id, control = exact)
    # A survey's correction, for the effective number of cases.
    sizes <- data$w[data$ill == 1]^2
    cases <- sum(sizes)^2 / sum(sizes^2)
    weighted$var <- weighted$var * cases / (cases - 1)
    keep("weighted", "adjusted", feature, outcome, weighted, data)
  }
  pieces <- survSplit(Surv(tstart, tstop, ill) ~ ., data, cut = 3 * year, episode = "period")
  for (period in 1:2) {
    part <- pieces[pieces$period == period, ]
    keep("model", c("0-3", "3+")[period], "x", outcome, fit("age + history_A + x", part), part)
  }
}
write.csv(do.call(rbind, rows), arguments[2], row.names = FALSE)
