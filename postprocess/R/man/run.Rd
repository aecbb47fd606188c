\name{run}
\alias{run}
\alias{check}
\alias{init}
\title{Draft, check or run a study}
\description{
  \code{run} starts the pansurv program on a study and returns its results. What is up to date is not done again.
  \code{check} reads the study and its tables as \code{run} would, and keeps no file.
  \code{init} prints a first study of some data frames, with its guesses marked.
}
\usage{
run(study, tables = list(), ranks = NULL, command = "run", overrides = list(),
    progress = TRUE)
check(study, tables = list(), ranks = NULL, overrides = list())
init(tables)
}
\arguments{
  \item{study}{The path of a study file; or a list of sections, each a named list of keys, beside the top-level
    keys. One string stands as it would in a study file. A longer vector, or a list, gives a list of words.}
  \item{tables}{A named list of data frames. A \code{file} that names one reads that frame. In a list, the
    \code{file} may also be the frame itself.}
  \item{ranks}{How many processes to use, of one core each. By default all the cores that are allowed.}
  \item{command}{The program's command, such as \code{"import"}, \code{"fit"} or \code{"predict"}.}
  \item{overrides}{Keys to change, such as \code{list(time.scale = "age")}.}
  \item{progress}{Whether to show the program's log as messages while it runs. Without it, its warnings become R's.}
}
\details{
  The program is the \code{pansurv} on \code{PATH}, or the one that the variable \code{PANSURV} names. A failure
  raises its own message, as an error of class \code{pansurv_error}. Bad input also has the class
  \code{pansurv_bad_input}, and a stop at a checkpoint \code{pansurv_stopped}. An interrupt stops the program, and the
  same call later goes on from its finished jobs.

  Frames are copied, with every digit, into a temporary folder that only you can enter, and are removed afterwards.
  Factors and text are categories, even where they look like numbers.
}
\value{\code{run} returns \code{\link{Results}}. \code{check} prints the program's account and returns its lines.
  \code{init} returns its study as a list, to be given to \code{run} with the same \code{tables}.}
\examples{
if (nzchar(Sys.which("pansurv"))) {
  people <- data.frame(id = 1:200, x = rnorm(200), days = sample(3000, 200), died = 0:1)
  results <- run(
    list(
      output = tempfile(),
      participants = list(file = "people", end = "days", died = "died"),
      features.all = list(columns = "x"),
      model.cox = list(type = "cox")
    ),
    tables = list(people = people)
  )
  results$table("hazard_ratios")
}
}
