# Running a study.

call_program <- function(command, study, tables, ranks, overrides, progress) {
  if (!is.null(ranks) && !(is.numeric(ranks) && length(ranks) == 1 && isTRUE(ranks >= 1 && ranks == round(ranks)))) {
    fail("ranks: ", toString(ranks), " is not a whole number of at least 1")
  }
  # Only its owner can enter this folder, which holds the copies of participants' data.
  folder <- private_folder()
  on.exit(unlink(folder, recursive = TRUE))
  prepared <- prepare(study, tables, overrides, folder)
  # The program starts a rank on each core that it is given.
  cores <- if (!is.null(ranks)) c("env", sprintf("PANSURV_CORES=%d", as.integer(ranks)), "OMP_NUM_THREADS=1")
  execute(c(cores, find_program(), command, prepared$arguments), progress, prepared$names)
}

init <- function(tables) {
  require_named(tables)
  odd <- grep("^\\w[\\w.-]*$", names(tables), perl = TRUE, invert = TRUE, value = TRUE)
  if (length(odd)) fail("tables: '", odd[1], "' is no plain name; use letters, digits and underscores")
  folder <- private_folder()
  on.exit(unlink(folder, recursive = TRUE))
  # The program names sections after the files, and knows a biobank's tables by them.
  files <- file.path(folder, sprintf("%s.csv", names(tables)))
  Map(write_frame, tables, names(tables), files)
  lines <- execute(c(find_program(), "init", files), names = stats::setNames(names(tables), literal(files)))
  # The opening comment is about a study file.
  lines <- lines[cumsum(!startsWith(lines, "#")) > 0]
  writeLines(lines)
  invisible(list_of_settings(settings_in(lines)))
}

run <- function(study, tables = list(), ranks = NULL, command = "run", overrides = list(), progress = TRUE) {
  log <- call_program(command, study, tables, ranks, overrides, progress)
  if (!progress) for (line in grep("^warning: ", log, value = TRUE)) warning(sub("^warning: ", "", line), call. = FALSE)
  folders <- grep("^results: ", log, value = TRUE)
  if (!length(folders)) fail("command: '", command, "' writes no results; use check() to check a study")
  Results(sub("^results: ", "", folders[length(folders)]))
}

check <- function(study, tables = list(), ranks = NULL, overrides = list()) {
  log <- call_program("check", study, tables, ranks, overrides, progress = FALSE)
  writeLines(log)
  invisible(log)
}
