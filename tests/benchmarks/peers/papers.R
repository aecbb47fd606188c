# ANALYSIS FILE...: the mean seconds for one disease, and then one estimate for each file.
# A file has time, status (1 event, 2 death), risk, held_out, age, male and the markers, for those at risk of a disease.
suppressMessages({library(survival); library(prodlim); library(rms); library(riskRegression)})
script <- sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "read.R"))
# Some of these functions open a graphics device even when they draw nothing, which would leave Rplots.pdf behind.
pdf(NULL)
arguments <- commandArgs(TRUE)
horizon <- 10 * 365.25
markers <- paste0("x", 1:6)
cox_of <- function(terms) reformulate(terms, quote(Surv(time, status == 1)))

analyses <- list(
  exposure = function(d) {
    adjusted <- cox_of(c("x1", "age", "male", markers[-1]))
    coxph(cox_of("x1"), d)
    for (sex in 0:1) coxph(update(adjusted, . ~ . - male), d[d$male == sex, ])
    coxph(adjusted, d[d$time > 2 * 365.25, ])
    coef(coxph(adjusted, d))[["x1"]]
  },
  dose_response = function(d) {
    knots <- quantile(d$x1, c(0.05, 0.35, 0.65, 0.95))
    assign("ranges", datadist(d[c("age", "male", markers)]), globalenv())
    options(datadist = "ranges")
    fit <- cph(cox_of(c(sprintf("rcs(x1, %s)", deparse1(unname(knots))), "age", "male", markers[-1])), d, x = TRUE, y = TRUE)
    Predict(fit, x1, ref.zero = TRUE, np = 20)
    anova(fit)
    residuals <- cox.zph(fit, terms = FALSE)
    lm(residuals$y ~ splines::ns(residuals$time, 3))
    contrast(fit, list(x1 = 1), list(x1 = 0))$Contrast
  },
  optimism = function(d) {
    fit <- cph(cox_of(c("age", "male", markers)), d, x = TRUE, y = TRUE)
    validate(fit, B = 20)["Dxy", "index.orig"] / 2 + 0.5
  },
  validation = function(d) {
    d <- d[d$held_out == 1, ]
    scores <- Score(list(d$risk), Hist(time, status) ~ 1, d, times = horizon, cause = 1, plots = "calibration", summary = "ipa")
    plotCalibration(scores, cens.method = "pseudo", method = "nne", plot = FALSE)
    plotCalibration(scores, cens.method = "local", method = "quantile", plot = FALSE)
    concordance(Surv(time, status == 1) ~ risk, d, reverse = TRUE)
    scores$AUC$score$AUC
  },
  standardised = function(d) {
    d$male <- factor(d$male)
    fit <- CSC(reformulate(c("strata(male)", "age", markers), quote(Hist(time, status))), d)
    ate(fit, treatment = "male", data = d, times = horizon, cause = 1, verbose = FALSE)$meanRisk$estimate[2]
  }
)
read <- function(path) {
  setNames(as.data.frame(read_table(path)), c("time", "status", "risk", "held_out", "age", "male", markers))
}
analysis <- analyses[[arguments[1]]]
# The first call also compiles and loads, which a hundred diseases would pay once.
invisible(suppressWarnings(analysis(head(read(tail(arguments, 1)), 1000))))
found <- sapply(arguments[-1], function(path) {
  d <- read(path)
  seconds <- system.time(estimate <- analysis(d), gcFirst = FALSE)[["elapsed"]]
  c(seconds, estimate)
})
cat("\n", sprintf("%.15g", c(mean(found[1, ]), found[2, ])), "\n")
