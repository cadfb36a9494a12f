# How many patients have each value, the commonest first.
value_counts <- function(column, wanted) {
  has_numbers <- is.null(column$cells) || (wanted$holds != "category" && length(column$number))
  values <- if (!has_numbers) column$cells else if (length(column$number)) column$number else column$text
  distinct <- sort(unique(values[!column$missing]), method = "radix")
  counts <- tabulate(match(values[!column$missing], distinct), length(distinct))
  names(counts) <- if (is.numeric(distinct)) number_text(distinct) else distinct
  counts[order(-counts)]
}

# Those of the counts whose values are none of the evaluator's levels. A column with many values gives none.
stray_counts <- function(counts, levels) {
  if (length(counts) <= MOST_VALUES) counts[!cell_key(names(counts)) %in% cell_key(levels)]
}

# What is printed may be kept in a log, so no value is quoted that could be one patient's own.
quotable <- function(counts) if (length(counts) <= MOST_VALUES) substr(names(counts)[counts >= FEWEST_QUOTED], 1, 40)

# What the checks read of a column.
column_statistics <- function(column, wanted, counts) {
  known <- sum(!column$missing)
  level <- match(cell_key(names(counts)), cell_key(wanted[["levels"]]))
  has_order <- wanted$holds != "category" && length(column$number) > 0 && known > 0
  usual <- if (has_order) sort(column$number)[floor(USUAL_SHARES * (known - 1)) + 1] else c(0, 0, 0)
  c(utils::modifyList(USUALLY_ZERO, as.list(wanted[["usual"]])),
    list(rows = length(column$missing), known = known, low = usual[1], median = usual[2], high = usual[3],
         first = sum(counts[level %in% 1]), stray = sum(counts[is.na(level)])))
}

# The signs that a column is not what the evaluator describes. They stop nothing, and do not leave. Each has the name
# of its `check`, its `message`, and the `line` of the code or unit that it is about.
column_notices <- function(column, wanted) {
  if (is.null(wanted[["usual"]])) return(list())
  counts <- if (length(wanted[["levels"]])) value_counts(column, wanted)
  statistics <- column_statistics(column, wanted, counts)
  notices <- function(line, checks) {
    found <- worked_out(checks, c(statistics, line))
    words <- c(found, expected = wanted$expected)
    words[c("low", "high")] <- lapply(words[c("low", "high")], signif, 2)
    lapply(Filter(function(check) isTRUE(found[[check]] == 1), names(NOTICES)), function(check) {
      strays <- if (check == "has_stray_levels") stray_counts(counts, wanted$levels)
      named <- if (length(quotable(strays))) paste0(" They include ", listed(in_quotes(quotable(strays))), ".") else ""
      message <- filled_in(NOTICES[[check]], c(words, strays = named))
      list(check = check, message = message, line = line, strays = names(strays))
    })
  }
  # A conversion would disguise a code for missing.
  own <- if (is.null(column$conversion)) list(unconverted = column$number, conversion = NO_CONVERSION) else column
  with_counts <- function(code) {
    reach <- worked_out(CODE_REACH, c(statistics, own$conversion, code = code))$reach
    distance <- abs(own$unconverted - code)
    near <- sum(holds(distance > 0 & distance < reach))
    list(code = code, reach = reach, count = sum(holds(distance == 0)), near = near)
  }
  of_codes <- do.call(c, lapply(lapply(wanted[["codes"]], with_counts), notices, CODE_CHECKS))
  of_units <- do.call(c, lapply(wanted[["units"]], notices, UNIT_CHECKS))
  is_explained <- function(notice) notice$check == "is_on_other_scale" && length(of_units) > 0
  c(Filter(Negate(is_explained), notices(list(), COLUMN_CHECKS)), of_codes, of_units)
}

# All that the analyst should look at before the summary is sent.
all_notices <- function(columns, mapping) {
  described <- Filter(function(wanted) wanted$name %in% names(columns), COLUMNS)
  found <- Map(column_notices, columns[field(described, "name")], described)
  others <- setdiff(mapping$column, names(columns))
  c(by_column(lapply(found, field, "message")),
    sprintf("%s: The mapping has steps for it, but the request has no such column. Check its spelling.", others))
}
