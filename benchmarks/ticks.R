# Three group terms in lme4. It prints the slope of height.
model <- TICKS ~ factor(YEAR) + cHEIGHT + (1 | BROOD) + (1 | INDEX) + (1 | LOCATION)
cat(lme4::fixef(lme4::glmer(model, read.csv(commandArgs(TRUE)[1]), poisson))[["cHEIGHT"]], "\n")
