# A mapping is a data frame with a line for each step: the request's `column`, the `step`, its `value`, and what a
# recoded value `becomes`. The site's page and Elsewhere itself read and write the same file.

NO_MAPPING <- data.frame(column = "", step = "", value = "", becomes = "", stringsAsFactors = FALSE)[0, ]

# The places of a name among others: as it is, in another letter case, or as read.csv() changes it.
find_name <- function(name, names) {
  found <- list(which(names == name), which(folded(names) == folded(name)), which(names == make.names(name)))
  c(Filter(length, found), list(NULL))[[1]]
}

# The site's name for one of the request's columns.
source_of <- function(name, mapping) c(mapping$value[mapping$column == name & mapping$step == "name"], name)[1]

mapping_lines <- function(path) {
  lines <- read_lines(existing(path))
  is_header <- function(line) all(MAPPING_HEADER[1:3] %in% caseless(strsplit(line, "[,;|\t\"]")[[1]]))
  start <- Position(is_header, lines)
  if (is.na(start)) fail(path, " is not a mapping: it has no headings \"column\", \"step\" and \"value\".")
  version <- as_number(sub(".*site mapping, version (\\d+).*", "\\1", lines[1], perl = TRUE))
  if (holds(version > MAPPING_VERSION)) fail("A later release wrote ", path, ". Ask for a newer script.")
  lines <- lines[start:length(lines)]
  unreadable <- function(problem) fail("Cannot read ", path, " (", conditionMessage(problem), "). Check its quotes.")
  cells <- function(lines, what) {
    scan(text = lines, what = what, sep = separator_of(lines[1]), quote = "\"", na.strings = character(), fill = TRUE,
         flush = is.list(what), quiet = TRUE, encoding = "UTF-8")
  }
  titles <- tryCatch(caseless(cells(lines[1], "")), warning = unreadable)
  table <- tryCatch(cells(lines, as.list(titles)), warning = unreadable)
  steps <- lapply(match(names(NO_MAPPING), titles), function(at) {
    if (is.na(at)) character(length(table[[1]]) - 1) else sub("^'", "", trimmed(table[[at]][-1]))
  })
  data.frame(structure(steps, names = names(NO_MAPPING)), stringsAsFactors = FALSE)
}

# With a decimal point or a decimal comma. 1,000 could be either, and is NA.
step_number <- function(text) {
  as_number(ifelse(grepl("^[+-]?[1-9]\\d{0,2},\\d{3}$", text, perl = TRUE), NA, chartr(",", ".", text)))
}

mapping_problems <- function(steps) {
  number <- step_number(steps$value)
  is_of_cell <- steps$step %in% c("missing", "recode")
  subject <- data.frame(steps$column, is_of_cell, ifelse(is_of_cell, cell_key(steps$value), steps$step))
  effect <- data.frame(subject, steps$step, cell_key(steps$value), cell_key(steps$becomes))
  faults <- list(
    "Its column is empty. Give the request's name for it." = steps$column == "",
    "Its step is none of name, missing, recode, multiply, divide and add." = !steps$step %in% MAPPING_STEPS,
    "It needs a number other than 0, without a thousands separator." =
      steps$step %in% names(NO_CONVERSION) & !(is.finite(number) & (number != 0 | steps$step == "add")),
    "Only a recoding has something under \"becomes\"." = steps$step != "recode" & steps$becomes != "",
    "Its value is read as missing. To recode all missing values, write (empty)." =
      steps$step == "recode" & caseless(steps$value) %in% MISSING,
    "It contradicts an earlier line. Keep one." = duplicated(subject) & !duplicated(effect)
  )
  shown <- in_quotes(trimws(do.call(paste, steps)))
  unlist(Map(function(is_faulty, remedy) sprintf("%s: %s", shown[is_faulty], remedy), faults, names(faults)))
}

# The steps in a file, if there is one, and the step that names the survey weights.
read_mapping <- function(path, weights) {
  if (!is.null(path) && !is_one_text(path)) fail("Give the mapping as the name of its file, in quotes.")
  if (!is.null(weights) && !is_one_text(weights)) fail("Give the weights as the name of a column, in quotes.")
  steps <- if (is.null(path)) NO_MAPPING else mapping_lines(path)
  if (!is.null(weights)) steps[nrow(steps) + 1, ] <- c(WEIGHTS, "name", as_utf8(weights), "")
  steps$step <- caseless(steps$step)
  steps <- steps[steps$value != "" & (steps$step != "recode" | steps$becomes != ""), ]
  known <- c(field(COLUMNS, "name"), WEIGHTS)
  spelt <- function(name) c(known[known == name], known[folded(known) == folded(name)], name)[1]
  steps$column <- vapply(steps$column, spelt, "", USE.NAMES = FALSE)
  fail_with_all("The mapping cannot be used:", mapping_problems(steps), "Correct those lines of the mapping.")
  steps
}

# Each value as the steps `missing` and `recode` leave it.
recoded <- function(values, steps) {
  distinct <- unique(values)
  text <- if (is.numeric(distinct)) number_text(distinct) else distinct
  keys <- ifelse(is.na(distinct) | caseless(text) %in% MISSING, EMPTY, cell_key(text))
  step <- match(keys, cell_key(steps$value))[match(values, distinct)]
  becomes <- replace(steps$becomes, steps$step == "missing", NA)
  stays_numeric <- is.numeric(values) && all(is.na(becomes) | number_text(as_number(becomes)) == becomes)
  if (stays_numeric) {
    becomes <- as_number(becomes)
  } else {
    values <- replace(text, is.na(distinct), NA)[match(values, distinct)]
  }
  replace(values, !is.na(step), becomes[step[!is.na(step)]])
}

# One of the site's columns, read after its steps. Codes for missing and recodings come before a conversion.
mapped_column <- function(values, wanted, steps) {
  of_cells <- steps[steps$step %in% c("missing", "recode"), ]
  values <- plain_values(values, wanted, of_cells$value)
  column <- read_column(if (nrow(of_cells) && !is_date(values)) recoded(values, of_cells) else values)
  arithmetic <- steps[steps$step %in% names(NO_CONVERSION), ]
  if (!nrow(arithmetic)) return(column)
  if (is.null(column$number)) return(c(column, problems = "The mapping converts it, but it does not hold numbers."))
  conversion <- replace(NO_CONVERSION, arithmetic$step, step_number(arithmetic$value))
  converted <- worked_out(CONVERSION, c(list(value = column$number), conversion))$converted
  c(read_column(converted), list(unconverted = column$number, conversion = conversion))
}
