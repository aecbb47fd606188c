# Turning a study and its data frames into the program's arguments.
# A study is held as a data frame with a row for each key: the title of its section, its name and its text.

usual_ids <- c("id", "eid", "person_id", "subject_id")

# A pattern that matches only this text.
literal <- function(text) sprintf("\\Q%s\\E", text)

quoted <- function(words) {
  ifelse(grepl("[[:space:]#'\"]", words), paste0('"', gsub('"', "\"'\"'\"", words, fixed = TRUE), '"'), words)
}

# One string stands as it would in a study file. A longer vector or a list gives words, and names give NAME=VALUE.
text_of <- function(value) {
  if (is.character(value) && length(value) == 1 && is.null(names(value))) return(value)
  words <- vapply(as.list(value), function(item) {
    if (is.logical(item)) ifelse(item, "yes", "no") else format(item, digits = 15, scientific = FALSE, justify = "none")
  }, "")
  if (!is.null(names(value))) words <- paste0(names(value), "=", words)
  paste(quoted(words), collapse = " ")
}

# The reverse of text_of, up to any comment.
words_of <- function(text) {
  words <- unlist(regmatches(text, gregexpr("#.*|(?:\"[^\"]*\"|'[^']*'|\\S)+", text, perl = TRUE)))
  gsub("\"([^\"]*)\"|'([^']*)'", "\\1\\2", words[!startsWith(as.character(words), "#")])
}

settings <- function(title = character(), key = character(), text = character()) {
  data.frame(title = rep_len(title, length(key)), key = as.character(key), text = unname(as.character(text)))
}

setting <- function(study, title, key) study$text[study$title == title & study$key %in% key]

# Later rows take the place of earlier ones.
merged <- function(...) {
  study <- rbind(...)
  study[!duplicated(study[c("title", "key")], fromLast = TRUE), ]
}

settings_of_list <- function(study) {
  if (is.null(names(study)) || !all(nzchar(names(study)))) fail("study: every section and key needs a name")
  section <- function(title, keys) {
    keys <- Filter(Negate(is.null), keys)
    settings(title, names(keys), vapply(keys, text_of, ""))
  }
  is_section <- vapply(study, function(value) is.list(value) && !is.null(names(value)), TRUE)
  do.call(rbind, unname(c(list(section("", study[!is_section])), Map(section, names(study)[is_section], study[is_section]))))
}

# Only finds the keys of a study file. The program judges them.
settings_in <- function(lines) {
  lines <- trimws(sub("^\ufeff", "", lines))
  heading <- "^\\[\\s*([^.\\]]*?)(\\..*?)?\\s*\\]\\s*(#.*)?$"
  opens <- grepl(heading, lines, perl = TRUE)
  titles <- c("", sub(heading, "\\L\\1\\E\\2", lines[opens], perl = TRUE))[cumsum(opens) + 1]
  sets <- grepl("^\\w+\\s*=", lines)
  settings(titles[sets], tolower(sub("\\s*=.*", "", lines[sets])), sub("^\\w+\\s*=\\s*", "", lines[sets]))
}

# The reverse of settings_of_list.
list_of_settings <- function(study) {
  values <- lapply(study$text, function(text) {
    words <- words_of(text)
    if (length(words) == 1 && words != quoted(words)) list(words) else words
  })
  sections <- split(stats::setNames(values, study$key), factor(study$title, unique(study$title)))
  is_top <- names(sections) == ""
  c(unlist(unname(sections[is_top]), recursive = FALSE), sections[!is_top])
}

write_study <- function(study, path) {
  broken <- grepl("[\r\n]", paste(study$title, study$key, study$text))
  if (any(broken)) fail("study: ", study$key[broken][1], " holds a line break; give several values as a vector")
  headings <- ifelse(duplicated(study$title) | study$title == "", "", paste0("[", study$title, "]\n"))
  writeLines(enc2utf8(paste0(headings, study$key, " = ", study$text)), path, useBytes = TRUE)
}

# As the program matches columns: * is the only pattern, and case and spaces do not count.
matches <- function(names, patterns) {
  forms <- paste0("^\\Q", gsub("*", "\\E.*\\Q", chartr(" ", "_", patterns), fixed = TRUE), "\\E$", collapse = "|")
  length(patterns) > 0 & grepl(forms, chartr(" ", "_", names), ignore.case = TRUE, perl = TRUE)
}

# A factor gives its levels in their order, up to 30, since they go on the command line. Text is named only if some
# of it looks like a number.
category_words <- function(name, column) {
  if (is.factor(column)) {
    levels <- trimws(utils::head(levels(droplevels(column, exclude = NA)), 30))
    return(c(name, sprintf("%s=%s", name, levels[nzchar(levels) & !grepl("[[:cntrl:]]", levels)])))
  }
  if (is.character(column) && !all(is.na(suppressWarnings(as.numeric(unique(column)))))) name
}

# What `categorical` must say of a group's features, since a table of text has no types and no order of levels.
categories_of_group <- function(study, title, tables) {
  own <- function(key) words_of(setting(study, title, key))
  shared <- function(key) words_of(setting(study, "participants", key))
  if (length(own(c("name", "dataset", "genotypes", "events")))) return(character())
  sources <- c(setting(study, title, c("file", "join")), if (!length(own("file"))) setting(study, "participants", c("file", "join")))
  sources <- c(sources, words_of(sources))
  chosen <- if (length(own(c("columns", "fields_from")))) own("columns") else "*"
  # A pattern passes over the columns of ids and follow-up.
  roles <- c("id", "baseline", "end", "died", "death_date", "birth_date", "birth_year", "birth_month", "provider")
  passed <- c(own(roles), shared(roles), usual_ids)
  unlist(lapply(tables[names(tables) %in% sources], function(frame) {
    names <- names(frame)
    names <- names[matches(names, chosen) & !matches(names, own("except")) &
      (matches(names, chosen[!grepl("*", chosen, fixed = TRUE)]) | !matches(names, passed))]
    lapply(names, function(name) category_words(name, frame[[name]]))
  }), use.names = FALSE)
}

require_named <- function(tables) {
  if (is.data.frame(tables) || length(names(tables)) != length(tables)) fail("tables: give a named list, such as list(people = frame)")
}

write_frame <- function(frame, name, path) {
  if (!is.data.frame(frame) || ncol(frame) == 0) fail(name, ": is not a data frame with columns")
  # Frames often carry a Surv object or a list that the study does not use.
  is_plain <- vapply(frame, function(column) inherits(column, "POSIXlt") || !(is.list(column) || NCOL(column) > 1), TRUE)
  if (!all(is_plain)) warning(name, ": left out, for having several values in a cell: ", toString(names(frame)[!is_plain]), call. = FALSE)
  frame <- as.list(frame)[is_plain]
  columns <- lapply(frame, function(column) {
    if (inherits(column, c("Date", "POSIXt"))) {
      distinct <- unique(column)
      return(format(distinct, "%Y-%m-%d")[match(column, distinct)])
    }
    if (inherits(column, "difftime")) return(as.double(column, units = "days"))
    if (inherits(column, "integer64") || is.factor(column)) return(enc2utf8(as.character(column)))
    if (is.character(column)) return(enc2utf8(as.vector(unclass(column))))
    if (is.integer(column)) column else as.double(unclass(column))
  })
  names(columns) <- enc2utf8(names(frame))
  if (!.Call(C_write_table, columns, enc2native(path))) fail("tables: cannot write a copy of ", name, " to ", path)
}

# Writes the frames, and a study that is a list, into `folder`. Returns the program's arguments after the command,
# and what to call the temporary files that it mentions.
prepare <- function(study, tables, overrides, folder) {
  require_named(tables)
  if (is.data.frame(study) || !(is.list(study) || (is.character(study) && length(study) == 1))) {
    fail("study: give the path of a study file, or a list of sections such as init() returns")
  }
  kinds <- keys_by_kind()
  changed <- settings(sub("\\.?[^.]*$", "", names(overrides)), sub(".*\\.", "", names(overrides)), vapply(overrides, text_of, ""))
  names <- character()
  if (is.list(study)) {
    # A frame that stands in the study joins the tables, under the name of its key.
    for (title in names(Filter(is.list, study))) for (key in names(Filter(is.data.frame, study[[title]]))) {
      tables[[paste0(title, ".", key)]] <- study[[title]][[key]]
      study[[title]][[key]] <- paste0(title, ".", key)
    }
    path <- file.path(folder, "study.ini")
    write_study(study <- settings_of_list(study), path)
    names[c(paste0(literal(path), "(:\\d+)?"), "command line(?=: )")] <- "study"
    # The program takes paths on its command line from the working directory, not from the study file's.
    changed <- merged(settings("", "output", "results"), study[study$key %in% kinds$paths, ], changed)
  } else {
    path <- sub("^-", "./-", path.expand(study))
    study <- settings_in(if (length(tables)) lines_of(path) else character())
  }
  study <- merged(study, changed)

  files <- file.path(folder, sprintf("table-%d.csv", seq_along(tables)))
  unused <- names(tables)
  for (row in which(study$key %in% setdiff(kinds$paths, c(kinds$others, "output", "cohort")))) {
    words <- if (study$text[row] %in% names(tables)) study$text[row] else words_of(study$text[row])
    if (!any(words %in% names(tables))) next
    unused <- setdiff(unused, words)
    in_file <- !length(setting(changed, study$title[row], study$key[row]))
    paths <- ifelse(in_file & !startsWith(words, "/"), file.path(dirname(path), words), words)
    paths <- ifelse(words %in% names(tables), files[match(words, names(tables))], paths)
    changed <- merged(changed, settings(study$title[row], study$key[row], text_of(as.list(paths))))
  }
  if (length(unused) && file.exists(path)) fail("tables: no `file` of the study names ", unused[1], "; correct its name, or leave it out")
  Map(write_frame, tables, names(tables), files)
  for (title in unique(grep("^features\\.", study$title, value = TRUE))) {
    if (!length(more <- categories_of_group(study, title, tables))) next
    words <- c(words_of(setting(study, title, "categorical")), more)
    changed <- merged(changed, settings(title, "categorical", text_of(as.list(words))))
  }
  if (length(tables)) names[paste0("(", literal(folder), "/)?", literal(basename(files)))] <- names(tables)
  list(arguments = c(path, sprintf("--%s%s%s=%s", changed$title, ifelse(nzchar(changed$title), ".", ""), changed$key, changed$text)), names = names)
}
