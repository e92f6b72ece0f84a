# Usage: Rscript earth.R FOLDER COLUMNS REPEATS ARGUMENTS. See earth.py, which writes and reads the folder.
suppressMessages(library(earth))
given <- commandArgs(trailingOnly = TRUE)
doubles <- function(name) {
  path <- file.path(given[1], name)
  readBin(path, "double", file.size(path) / 8)
}
columns <- as.integer(given[2])
x <- matrix(doubles("x"), ncol = columns)
new <- matrix(doubles("new"), ncol = columns)
y <- doubles("y")
w <- doubles("w")
call <- parse(text = sprintf("earth(x, y, %s%s)", given[4], if (length(w)) ", weights = w" else ""))
clock <- function() as.numeric(Sys.time())
fit_seconds <- Inf
for (i in seq_len(as.integer(given[3]))) {
  began <- clock()
  model <- suppressWarnings(eval(call))
  fit_seconds <- min(fit_seconds, clock() - began)
}
began <- clock()
predicted <- predict(model, new, type = "response")
writeBin(c(fit_seconds, clock() - began, nrow(model$dirs), predicted), file.path(given[1], "out"))
