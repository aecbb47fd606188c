\name{Results}
\alias{Results}
\alias{coef.pansurv_results}
\alias{predict.pansurv_results}
\alias{print.pansurv_results}
\alias{print.pansurv_figure}
\title{The results of a study}
\description{Opens a study's output folder. Tables, arrays and figures are read from it when they are asked for.}
\usage{
Results(folder)
\method{coef}{pansurv_results}(object, model = object$models[1], ...)
\method{predict}{pansurv_results}(object, newdata, ...)
}
\arguments{
  \item{folder}{The study's \code{output}.}
  \item{object}{What \code{Results} or \code{\link{run}} returned.}
  \item{model}{The name of a regression.}
  \item{newdata}{A data frame of new people. Without it, the held-out people are meant.}
  \item{...}{Further arguments of the members \code{predict} and \code{predictions}, such as \code{models}.}
}
\value{
  \code{coef} and \code{predict} call the members below. \code{Results} returns a list with these members.
  \item{folder, tables, models}{The folder, and the names of its tables and of its models.}
  \item{table(name, exact = FALSE)}{A table as it may be shared, with \code{NA} for what is withheld; or with
    \code{exact}, the study team's own.}
  \item{coefficients(model)}{A regression's coefficients, as a matrix of terms by outcomes.}
  \item{scores(model), risks(model, horizon)}{Matrices of held-out or new people by outcomes. The horizon, in years,
    may be left out if the study has only one.}
  \item{predictions(models)}{Scores and risks as one long data frame.}
  \item{predict(people, models, study, tables, ranks)}{The same for a data frame of new people, from the stored
    models. Without ids, the row names stand in. \code{study} and \code{tables} add sections and their frames.}
  \item{figures(), figure(name, file)}{The names of the report's figures, and one of them. Printing it draws it.
    \code{file} may end in \code{.png}, \code{.svg} or \code{.pdf}.}
  \item{report(title, exact = FALSE)}{Writes the report, and returns its path.}

  The last three also take \code{models}, \code{outcomes}, \code{exposures} and \code{exact}, and need the command
  \code{pansurv-report} of the Python package.
}
\seealso{\code{\link{run}}}
