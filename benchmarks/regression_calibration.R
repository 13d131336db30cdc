# Regression calibration in front of a Cox model, which gives a point estimate and no valid interval.
library(survival)
data <- read.csv(commandArgs(TRUE)[1])
covariates <- setdiff(names(data), c("w1", "w2", "t", "d"))
readings <- 2 - is.na(data$w2)
data$mean <- rowMeans(data[c("w1", "w2")], na.rm = TRUE)
error <- mean((data$w1 - data$w2)^2, na.rm = TRUE) / 2 / readings
expected <- fitted(lm(reformulate(covariates, "mean"), data))
variance <- mean((data$mean - expected)^2 - error)
data$x <- expected + variance / (variance + error) * (data$mean - expected)
cat(coef(coxph(reformulate(c("x", covariates), "Surv(t, d)"), data))[["x"]], "nan nan\n")
