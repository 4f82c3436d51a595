# Tables 1 and 2 on pbcseq. From this folder: Rscript lme4_tables.R > lme4_tables.json
suppressMessages(library(lme4))
d <- transform(survival::pbcseq, time = day / 365.25, y = log(bili))
d <- transform(d, age = age - mean(age), albumin = albumin - mean(albumin))  # albumin changes
d$sex <- relevel(factor(d$sex), "f")
d$edema <- relevel(factor(d$edema), "0.5")  # three levels, and it changes between visits

fixed <- y ~ time + age + sex + albumin + edema
tight <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-12))
plain <- lm(fixed, d)
level <- lmer(update(fixed, . ~ . + (1 | id)), d, REML = FALSE, control = tight)
slope <- lmer(update(fixed, . ~ . + (time | id)), d, REML = FALSE, control = tight)
tests <- anova(slope, level, plain)
table <- coef(summary(slope))
random <- VarCorr(slope)$id

values <- list(
  parameters = tests$npar, deviance = -2 * tests$logLik, aic = tests$AIC,
  chi_squared = tests$Chisq[-1], p = tests$`Pr(>Chisq)`[-1],
  estimate = table[, 1], standard_error = table[, 2], wald_p = 2 * pnorm(-abs(table[, 3])),
  variance = c(diag(random), sigma(slope)^2), covariance = random[1, 2],
  correlation = attr(random, "correlation")[1, 2]
)
rows <- sapply(values, function(v) paste(sprintf("%.10g", v), collapse = ", "))
cat(sprintf('{\n  "software": "%s, lme4 %s",\n', R.version.string, packageVersion("lme4")))
cat(sprintf('  "terms": ["%s"],\n', paste(rownames(table), collapse = '", "')))
cat(paste(sprintf('  "%s": [%s]', names(rows), rows), collapse = ",\n"), "\n}\n", sep = "")
