# The models of tutorials.py in R: Rscript tutorials.R DATA.csv tutorials NAME. Each prints the number that is compared.
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[1])
satisfaction <- function() transform(data, Sat = ordered(Sat, c("Low", "Medium", "High")))
by_visit <- function(column) {
  visit <- ave(seq_along(data$site), data$site, FUN = seq_along)
  tapply(data[[column]], list(data$site, visit), identity)
}

answer <- switch(arguments[3],
  sleep = lme4::fixef(lme4::lmer(Reaction ~ Days + (Days | Subject), data))[["Days"]],
  herds = lme4::fixef(lme4::glmer(cbind(incidence, size - incidence) ~ factor(period) + (1 | herd), data, binomial))[2],
  penicillin = sigma(lme4::lmer(diameter ~ 1 + (1 | plate) + (1 | sample), data)),
  aggression = {
    model <- r2 == "Y" ~ Anger + Gender + btype + situ + (1 | id) + (1 | item)
    lme4::fixef(lme4::glmer(model, data, binomial))[["Anger"]]
  },
  factors = {
    model <- "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9"
    lavaan::coef(lavaan::cfa(model, data, std.lv = TRUE))[["textual=~x4"]]
  },
  growth = lavaan::coef(lavaan::growth("
    i =~ 1*t1 + 1*t2 + 1*t3 + 1*t4; s =~ 0*t1 + 1*t2 + 2*t3 + 3*t4
    i ~ x1 + x2; s ~ x1 + x2; t1 ~ c1; t2 ~ c2; t3 ~ c3; t4 ~ c4
  ", data))[["s~x1"]],
  lung = coef(survival::coxph(survival::Surv(time, status) ~ age + sex + ph.ecog, data))[["sex"]],
  veterans = {
    fit <- survival::survreg(survival::Surv(time, status) ~ trt + celltype + karno + age, data)
    -coef(fit)[["karno"]] / fit$scale
  },
  kidneys = {
    library(survival)
    coef(coxph(Surv(time, status) ~ age + sex + frailty(factor(id), distribution = "gaussian"), data))[["sex"]]
  },
  durables = {
    model <- survival::Surv(durable, durable > 0, type = "left") ~ age + quant
    coef(survival::survreg(model, data, dist = "gaussian"))[["age"]]
  },
  absences = coef(MASS::glm.nb(Days ~ Eth + Sex * Age + Lrn, data))[["EthN"]],
  ordinal = coef(MASS::polr(Sat ~ Infl + Type + Cont, satisfaction(), Freq, Hess = TRUE))[["ContLow"]],
  multinomial = {
    fit <- nnet::multinom(Sat ~ Infl + Type + Cont, satisfaction(), Freq, Hess = TRUE, trace = FALSE)
    coef(fit)["High", "ContLow"]
  },
  articles = coef(pscl::hurdle(art ~ fem + mar + kid5 + phd + ment, data, dist = "negbin"))[["count_ment"]],
  helmets = sqrt(mgcv::gam(accel ~ s(times, bs = "cr"), data = data, method = "REML")$sig2),
  vaccine = coef(metafor::rma(log_rr, sei = se, mods = ~ablat, data = data))[["ablat"]],
  dentists = {
    fit <- mirt::mdirt(as.matrix(data[1:6]) |> mirt::expand.table(), 2, verbose = FALSE)
    max(mirt::summary(fit)$dentist5[, 2])
  },
  frogs = {
    visits <- sapply(c("min_after_sunset", "temperature"), \(name) by_visit(name) / sd(data[[name]]), simplify = FALSE)
    frame <- unmarked::unmarkedFrameOccu(by_visit("detected"), obsCovs = visits)
    unmarked::coef(unmarked::occu(~ min_after_sunset + temperature ~ 1, frame))[["p(temperature)"]] / sd(data$temperature)
  },
  mallards = {
    sites <- as.data.frame(sapply(c("elev", "forest", "length"), \(name) by_visit(name)[, 1]))
    frame <- unmarked::unmarkedFramePCount(by_visit("seen"), sites, list(date = by_visit("date")))
    unmarked::coef(unmarked::pcount(~date ~ elev + forest + length, frame, K = 30))[["lam(elev)"]]
  },
  science = mirt::coef(mirt::mirt(data, 1, SE = TRUE, verbose = FALSE))$Comfort[1, "a1"],
  schools = {
    design <- survey::svydesign(~1, strata = ~stype, weights = ~pw, data = data)
    coef(survey::svyglm(api00 ~ ell + meals + mobility, design))[["meals"]]
  },
  compared = {
    model <- art ~ fem + mar + kid5 + phd + ment
    -min(AIC(glm(model, poisson, data)), AIC(MASS::glm.nb(model, data))) / 2
  },
  tumours = {
    library(survey)
    design <- twophase(list(~1, ~1), strata = list(NULL, ~rel), subset = ~ !is.na(central), data = data, method = "approx")
    coef(svycoxph(Surv(years, rel) ~ central + factor(stage) + age, design))[["central"]]
  },
  serosurvey = epiR::epi.prev(data$n[1], sum(data$n), se = 0.96, sp = 0.95, units = 1)$tp$est
)
cat(answer, "\n")
