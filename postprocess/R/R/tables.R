# Reading the tables, by the schema that the program publishes beside them.

# The columns of names in a folder of release 0.1.0, which had no schema.
first_format_texts <- paste0(
  "^(adjustment|age_band|by|category|code|column|covariate|description|feature|file|first|group|grouping|hidden|",
  "level|measure|method|metric|model|note|other|other_model|other_outcome|outcome|pruned_for|reason|reference|",
  "scale|scan|second|section|settings|subset|term|tertile|type|variable|what|within_strata)$"
)

read_text_table <- function(folder, name) {
  path <- file.path(folder, paste0(name, ".csv"))
  if (!file.exists(path)) return(NULL)
  utils::read.csv(path, colClasses = "character", na.strings = character(), check.names = FALSE, encoding = "UTF-8")
}

min_count <- function(folder) as.integer(read_text_table(folder, "sharing")$min_count)

tables_folder <- function(output, exact = FALSE) {
  folder <- file.path(output, "tables")
  if (!exact || min_count(folder) <= 1) return(folder)
  folder <- file.path(output, "private", "tables")
  if (!length(min_count(folder))) fail(folder, ": has no exact tables; run the study again, which writes them")
  folder
}

table_names <- function(folder) setdiff(sub("\\.csv$", "", list.files(folder, "\\.csv$")), c("schema", "sharing", "sources"))

warn_if_out_of_date <- function(output, folder, name) {
  sources <- read_text_table(folder, "sources")
  for (row in which(sources$table == name)) {
    path <- if (startsWith(sources$file[row], "/")) sources$file[row] else file.path(output, sources$file[row])
    if (file.exists(path) && read_attribute(path, "fingerprint") != sources$fingerprint[row]) {
      return(warning(name, " is out of date, since ", path, " has changed; run the study again", call. = FALSE))
    }
  }
}

# A hidden count becomes NA. Names stay text, even "008" and "NA".
read_table <- function(output, name, exact) {
  folder <- tables_folder(output, exact)
  require_known(name <- sub("\\.csv$", "", name), table_names(folder), "table")
  warn_if_out_of_date(output, folder, name)
  frame <- read_text_table(folder, name)
  schema <- read_text_table(folder, "schema")
  texts <- if (name %in% schema$table) {
    schema$column[schema$table == name & schema$type %in% c("text", "note")]
  } else {
    grep(first_format_texts, names(frame), value = TRUE)
  }
  missing <- c("NaN", "", paste0("<", min_count(folder)))
  frame[] <- Map(function(column, title) {
    # An apostrophe keeps a spreadsheet from running a name as a formula.
    if (title %in% texts) return(sub("^'(?=[=+@\t\r-])", "", column, perl = TRUE))
    values <- utils::type.convert(column, na.strings = missing, as.is = TRUE)
    if (is.logical(values)) as.double(values) else values
  }, frame, names(frame))
  # Release 0.1.0 had other names for the ends of an interval in the tables of scans.
  names(frame) <- sub("^high$", "upper", sub("^low$", "lower", names(frame)))
  frame
}
