# Times glmnet for `compare`. worker.py describes the messages, and exchange.py the files.
suppressMessages(library(glmnet))
say <- function(word) { cat("\n@", word, "\n", sep = ""); flush(stdout()) }

answer <- function(tol, seconds, folder) {
  read <- function(name) {
    file <- file.path(folder, paste0(name, ".bin"))
    readBin(file, "double", file.size(file) / 8)
  }
  job <- readLines(file.path(folder, "job.txt"))
  head <- read("head"); n <- head[1]; p <- head[2]; l1_ratio <- head[3]
  alphas <- read("alphas")
  y <- matrix(read("y"), n)
  is_multitask <- ncol(y) > 1
  X <- if (file.exists(file.path(folder, "rows.bin"))) {
    sparseMatrix(i = read("rows"), p = read("starts"), x = read("X"), dims = c(n, p), index1 = FALSE)
  } else matrix(read("X"), n)

  # glmnet rescales a single response, which changes its ridge term; undo that.
  spread <- if (is_multitask) 1 else sqrt(mean((y - mean(y))^2))
  factor <- l1_ratio + (1 - l1_ratio) * spread
  options <- list(
    x = X, y = drop(y), family = if (is_multitask) "mgaussian" else "gaussian",
    alpha = l1_ratio / factor, lambda = alphas * factor, standardize = FALSE,
    intercept = job != "path", maxit = 1e7, thresh = if (tol > 0) tol else 1e-7
  )
  if (job == "cv") options$foldid <- rep(1:5, n %/% 5 + (1:5 <= n %% 5))

  say("ready")
  times <- c()
  while (length(times) == 0 || sum(times) < seconds) {
    start <- Sys.time()
    fit <- suppressWarnings(do.call(if (job == "cv") cv.glmnet else glmnet, options))
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }

  kept <- switch(job, fit = length(alphas), path = seq_along(alphas), cv = fit$index[1])
  if (job == "cv") fit <- fit$glmnet.fit
  coefs <- c()
  if (length(fit$lambda) >= max(kept)) {  # or else it gave up on the way
    betas <- if (is_multitask) fit$beta else list(fit$beta)
    coefs <- do.call(rbind, lapply(betas, function(beta) as.vector(beta[, kept])))
  }
  writeBin(c(min(times), length(kept), alphas[kept], coefs), file.path(folder, "answer.bin"))
  say("done")
}

invisible(glmnet(diag(3), 1:3))  # loads what glmnet needs, outside any timing
say(as.character(packageVersion("glmnet")))
input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  words <- strsplit(line, " ")[[1]]
  answer(as.numeric(words[1]), as.numeric(words[2]), paste(words[-(1:2)], collapse = " "))
}
