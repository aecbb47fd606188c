# Starting and stopping the program.

# Raises an error of class pansurv_error, and of a narrower one for the program's exit statuses 2 and 75.
fail <- function(..., status = 2) {
  kind <- c("2" = "pansurv_bad_input", "75" = "pansurv_stopped")[as.character(status)]
  stop(errorCondition(paste0(...), class = unname(c(kind[!is.na(kind)], "pansurv_error"))))
}

require_known <- function(name, known, kind) {
  if (length(name) != 1 || !name %in% known) {
    fail("there is no ", kind, " '", toString(name), "'; there are: ", toString(known, width = 300))
  }
}

find_program <- function() {
  name <- if (nzchar(Sys.getenv("PANSURV"))) Sys.getenv("PANSURV") else "pansurv"
  path <- unname(Sys.which(name))
  if (!nzchar(path)) {
    fail("cannot find the program ", name, "; put pansurv on PATH, or name it in the variable PANSURV", status = 1)
  }
  normalizePath(path)
}

# The keys that take paths in some section, and those that take anything else in some section.
keys_by_kind <- function() {
  rows <- grep("^\\| `\\w+` \\| ", system2(find_program(), "parameters", stdout = TRUE), value = TRUE)
  keys <- sub("^\\| `(\\w+)`.*", "\\1", rows)
  is_path <- grepl("^\\| `\\w+` \\| (list of )?path", rows)
  list(paths = unique(keys[is_path]), others = unique(keys[!is_path]))
}

private_folder <- function() {
  folder <- tempfile("pansurv-", tempdir(check = TRUE))
  dir.create(folder, mode = "0700")
  folder
}

lines_of <- function(path) if (file.exists(path)) readLines(path, warn = FALSE, encoding = "UTF-8") else character()

# The first signal asks for a checkpoint.
stop_program <- function(at) {
  for (signal in c(tools::SIGTERM, tools::SIGINT, tools::SIGKILL)) {
    for (tick in 1:100) {
      if (file.exists(at("status"))) return(invisible())
      if (tick == 2) tools::pskill(as.integer(lines_of(at("pid"))), signal)
      tryCatch(Sys.sleep(0.05), interrupt = function(condition) NULL)
    }
  }
}

# Runs a command and returns its log. In all that it says, each pattern among the names of `names` gives way to its
# value. It runs in the background, because R sees no interrupt while it waits for a command.
execute <- function(command, progress = FALSE, names = character()) {
  named <- function(text) {
    for (pattern in names(names)) text <- gsub(pattern, gsub("\\", "\\\\", names[[pattern]], fixed = TRUE), text, perl = TRUE)
    text
  }
  folder <- private_folder()
  at <- function(name) file.path(folder, name)
  writeLines(enc2utf8(c(
    paste(paste(shQuote(command), collapse = " "), '</dev/null >"$1/log" 2>"$1/errors" &'),
    'echo $! >"$1/pid"; wait $!; echo $? >"$1/ended"; mv "$1/ended" "$1/status"'
  )), at("run.sh"), useBytes = TRUE)
  on.exit({
    stop_program(at)
    unlink(folder, recursive = TRUE)
  })
  system2("sh", shQuote(c(at("run.sh"), folder)), wait = FALSE, stdout = FALSE, stderr = FALSE)
  shown <- 0
  repeat {
    ended <- file.exists(at("status"))
    log <- lines_of(at("log"))
    if (progress && length(log) > shown) message(paste(named(log[(shown + 1):length(log)]), collapse = "\n"))
    shown <- length(log)
    if (ended) break
    Sys.sleep(0.05)
  }
  status <- as.integer(lines_of(at("status")))
  said <- paste(named(lines_of(at("errors"))), collapse = "\n")
  if (status == 0) {
    if (nzchar(said)) message(said)
    return(named(log))
  }
  # MPI may add its own account of the exit, between lines of dashes.
  own <- regmatches(said, regexec("(?ms)^(?:pansurv|report|pansurv-report): (?:error: )?(.*?)(?=^-{20}|\\z)", said, perl = TRUE))[[1]]
  fail(if (length(own)) trimws(own[2]) else paste0("pansurv ended with status ", status, "\n", said), status = status)
}
