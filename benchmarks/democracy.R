# Bollen's model in lavaan. It prints the slope of dem65 on dem60.
fit <- lavaan::sem("
  ind60 =~ x1 + x2 + x3; dem60 =~ y1 + y2 + y3 + y4; dem65 =~ y5 + y6 + y7 + y8
  dem60 ~ ind60; dem65 ~ ind60 + dem60
  y1 ~~ y5; y2 ~~ y4 + y6; y3 ~~ y7; y4 ~~ y8; y6 ~~ y8
", read.csv(commandArgs(TRUE)[1]))
cat(lavaan::coef(fit)[["dem65~dem60"]], "\n")
