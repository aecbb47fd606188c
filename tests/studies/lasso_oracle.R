# glmnet's lasso path with Breslow ties. Usage: lasso_oracle.R INPUT.csv "LAMBDA LAMBDA ..." OUTPUT.csv
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1])
fit <- glmnet(as.matrix(rows[-(1:2)]), survival::Surv(rows[[1]], rows[[2]]), family = "cox", cox.ties = "breslow",
              lambda = scan(text = arguments[2], quiet = TRUE), thresh = 1e-14)
write.csv(t(as.matrix(fit$beta)), arguments[3], row.names = FALSE)
