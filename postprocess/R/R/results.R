# A study's results as data frames, labelled arrays and figures.

with_hdf5 <- function(path, use) {
  file <- hdf5r::H5File$new(path, mode = "r")
  on.exit(file$close_all())
  use(file)
}

read_attribute <- function(path, name) with_hdf5(path, function(file) hdf5r::h5attr(file, name))

# With the axes in the order of the manual, which R's HDF5 packages reverse; NULL if the dataset is absent.
read_dataset <- function(path, name) {
  with_hdf5(path, function(file) {
    if (!file$exists(name)) return(NULL)
    values <- file[[name]]$read(drop = FALSE)
    if (is.character(values)) Encoding(values) <- "UTF-8"
    if (length(file[[name]]$dims) > 1) aperm(array(values, file[[name]]$dims)) else as.vector(values)
  })
}

stored_models <- function(folder, kind) sub("\\.h5$", "", list.files(file.path(folder, kind), "\\.h5$"))

model_file <- function(folder, kind, model) {
  require_known(model, stored_models(folder, kind), "model")
  file.path(folder, kind, paste0(model, ".h5"))
}

model_names <- function(folder) {
  fitted <- read_text_table(tables_folder(folder), "models")
  if (NROW(fitted)) fitted$model else stored_models(folder, "predictions")
}

read_coefficients <- function(folder, model) {
  path <- model_file(folder, "models", model)
  values <- read_dataset(path, "coefficients")
  if (is.null(values)) fail(path, ": has no coefficients, since the model is no regression")
  structure(values, dimnames = list(term = read_dataset(path, "features"), outcome = read_dataset(path, "outcomes")))
}

# With landmarks a person has several rows, which the attribute `landmark` tells apart.
read_by_person <- function(folder, model, name) {
  path <- model_file(folder, "predictions", model)
  values <- read_dataset(path, name)
  if (is.null(values)) fail(path, ": has no risks; run the study with `horizons` in [evaluate]")
  labels <- list(id = read_dataset(path, "id"), outcome = read_dataset(path, "outcomes"))
  if (name == "risk") labels$horizon <- as.character(read_dataset(path, "horizons"))
  structure(values, dimnames = labels, landmark = read_dataset(path, "landmark"))
}

read_risks <- function(folder, model, horizon) {
  risks <- read_by_person(folder, model, "risk")
  horizons <- dimnames(risks)$horizon
  if (is.null(horizon) && length(horizons) == 1) horizon <- horizons
  if (length(horizon) != 1 || !as.character(horizon) %in% horizons) fail("horizon: choose one of ", toString(horizons))
  structure(risks[, , as.character(horizon)], dim = dim(risks)[1:2], dimnames = dimnames(risks)[1:2], landmark = attr(risks, "landmark"))
}

# Plain whole numbers become integers, as R reads them, so that results join the user's own frames.
typed_ids <- function(ids) {
  numbers <- suppressWarnings(as.integer(ids))
  if (identical(as.character(numbers), ids)) numbers else ids
}

read_predictions <- function(folder, models) {
  if (is.null(models)) models <- model_names(folder)
  if (!length(models)) fail(folder, ": has no predictions; run a study with a model and test participants")
  parts <- lapply(models, function(model) {
    scores <- read_by_person(folder, model, "score")
    rows <- data.frame(id = rep(typed_ids(rownames(scores)), ncol(scores)))
    if (!is.null(attr(scores, "landmark"))) rows$landmark <- attr(scores, "landmark")
    rows <- data.frame(rows, model = model, outcome = rep(colnames(scores), each = nrow(scores)), score = as.vector(scores))
    path <- model_file(folder, "predictions", model)
    if (is.null(risks <- read_dataset(path, "risk"))) return(data.frame(rows, horizon = NA_real_, risk = NA_real_))
    data.frame(rows, horizon = rep(read_dataset(path, "horizons"), each = nrow(rows)), risk = as.vector(risks))
  })
  do.call(rbind, parts)
}

predict_people <- function(folder, people, models, study, tables, ranks) {
  if (!is.data.frame(people)) fail("people: is not a data frame")
  path <- model_file(folder, "models", c(model_names(folder), "")[1])
  first <- settings_in(strsplit(read_attribute(path, "study"), "\n")[[1]])
  column <- function(key, usual) {
    names <- intersect(c(words_of(setting(first, "participants", key)), usual), names(people))
    if (length(names)) list(names[1])
  }
  # A simulated cohort has no [participants], and its columns have the usual names.
  simulated <- !"participants" %in% first$title
  keys <- list(
    file = "new people", id = column("id", usual_ids),
    age = column("age", if (simulated) "age"), sex = column("sex", if (simulated) "male")
  )
  if (!is.null(keys$sex)) keys$male_values <- c(setting(first, "participants", "male_values"), list(NULL))[[1]]
  if (is.null(keys$id)) people$id <- typed_ids(rownames(people))
  output <- private_folder()
  on.exit(unlink(output, recursive = TRUE))
  sections <- list(participants = keys, predict = list(models = list(file.path(folder, "models"))), output = list(output))
  frames <- c(list("new people" = people), tables)
  predicted <- run(utils::modifyList(sections, study), frames, ranks, "predict", progress = FALSE)$predictions(models)
  if (is.character(people[[c(keys$id, "id")[[1]]]])) predicted$id <- as.character(predicted$id)
  predicted
}

# The figures are drawn by the Python package's command, so that they are the report's own.
call_report <- function(folder, arguments, models = NULL, outcomes = NULL, exposures = NULL, exact = FALSE) {
  in_checkout <- file.path(dirname(dirname(find_program())), "postprocess", "report")
  found <- Filter(nzchar, c(Sys.getenv("PANSURV_REPORT"), Sys.which("pansurv-report"), in_checkout[file.exists(in_checkout)]))
  if (!length(found)) {
    fail("cannot find pansurv-report; install the Python package pansurv, or name the command in PANSURV_REPORT", status = 1)
  }
  option <- function(name, values) if (length(values)) c(name, values)
  choices <- c(option("--models", models), option("--outcomes", outcomes), option("--exposures", exposures), if (exact) "--exact")
  execute(c(found[[1]], folder, arguments, choices))
}

Results <- function(folder) {
  if (!file.exists(file.path(folder, "tables", "sharing.csv"))) {
    fail(folder, ": has no pansurv tables; name a study's `output`, after `pansurv run`")
  }
  folder <- normalizePath(folder)
  structure(class = "pansurv_results", list(
    folder = folder,
    tables = table_names(tables_folder(folder)),
    models = model_names(folder),
    table = function(name, exact = FALSE) read_table(folder, name, exact),
    coefficients = function(model) read_coefficients(folder, model),
    scores = function(model) read_by_person(folder, model, "score"),
    risks = function(model, horizon = NULL) read_risks(folder, model, horizon),
    predictions = function(models = NULL) read_predictions(folder, models),
    predict = function(people, models = NULL, study = list(), tables = list(), ranks = NULL) {
      predict_people(folder, people, models, study, tables, ranks)
    },
    figures = function(...) call_report(folder, "--list", ...),
    figure = function(name, file = tempfile(fileext = ".png"), ...) {
      call_report(folder, c("--figure", name, path.expand(file)), ...)
      structure(file, class = "pansurv_figure")
    },
    report = function(title = NULL, exact = FALSE, ...) {
      call_report(folder, if (!is.null(title)) paste0("--title=", title), exact = exact, ...)
      file.path(folder, if (exact) "private/report.html" else "report.html")
    }
  ))
}

predict.pansurv_results <- function(object, newdata, ...) {
  if (missing(newdata)) object$predictions(...) else object$predict(newdata, ...)
}

coef.pansurv_results <- function(object, model = object$models[1], ...) object$coefficients(model)

print.pansurv_results <- function(x, ...) {
  writeLines(c(paste("pansurv results in", x$folder), strwrap(c(paste("models:", toString(x$models)), paste("tables:", toString(x$tables))), exdent = 2)))
  invisible(x)
}

print.pansurv_figure <- function(x, ...) {
  if (endsWith(x, ".png") && requireNamespace("png", quietly = TRUE)) {
    grid::grid.newpage()
    grid::grid.raster(png::readPNG(x))
  } else {
    writeLines(paste("The figure is in", x))
  }
  invisible(x)
}
