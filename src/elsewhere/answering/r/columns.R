# A column is read as a list, with a value for each row in each of:
#   missing    whether it has no value
#   number     its number, with 1 for yes and 0 for no. If the column holds other words, this is NULL
#   is_word    in that case, whether it is one of them
#   text       the level that it spells, in small letters
#   code       the number by which a level such as "2" can name it too
#   cells      the text as the site spells it, if it is not a column of numbers
# If the mapping converts the column, it also has that `conversion`, and its `unconverted` numbers.

as_utf8 <- function(text) {
  text <- as.character(text)
  if (!length(text)) return(text)
  Encoding(text)[Encoding(text) == "unknown" & validUTF8(text)] <- "UTF-8"
  is_native <- Encoding(text) != "latin1" & !validUTF8(text)
  converted <- iconv(text[is_native], "", "UTF-8")
  text[is_native] <- ifelse(is.na(converted), iconv(text[is_native], "CP1252", "UTF-8", sub = "?"), converted)
  enc2utf8(text)
}

trimmed <- function(text) gsub("^[\\h\\v]+|[\\h\\v]+$", "", as_utf8(text), perl = TRUE)

# The request's own letters are made small by a table, since tolower() depends on the locale.
caseless <- function(text) tolower(chartr(CAPITALS, SMALL_LETTERS, with_accents_joined(trimmed(text))))

# macOS often stores an accent after its letter. Base R cannot join the two, so that is by a table as well.
with_accents_joined <- function(text) {
  apart <- grepl("\\p{M}", text, perl = TRUE)
  if (!any(apart)) return(text)
  joined <- strsplit(ACCENTED_LETTERS, "")[[1]]
  pairs <- substring(LETTERS_AND_ACCENTS, 2 * seq_along(joined) - 1, 2 * seq_along(joined))
  for (at in seq_along(joined)) text[apart] <- gsub(pairs[at], joined[at], text[apart], fixed = TRUE)
  text
}

# The form in which two names are the same.
folded <- function(text) gsub("\\h+", " ", caseless(text), perl = TRUE)

# The form in which two cells are the same: 2 for 2.0, 1 for yes or true, and 0 for no or false.
cell_key <- function(cells) {
  text <- caseless(cells)
  numbers <- as_number(text)
  numbers[text %in% c("yes", "true")] <- 1
  numbers[text %in% c("no", "false")] <- 0
  ifelse(is.na(numbers), text, number_text(numbers))
}

as_number <- function(text) {
  as.numeric(replace(text, !grepl("^[+-]?(\\d+[.]?\\d*|[.]\\d+)([eE][+-]?\\d+)?$", text, perl = TRUE), NA))
}

number_text <- function(numbers) sprintf("%.15g", numbers + 0)

# The numbers that cells spell. Yes and no count only where all do: F is no beside T, and a level beside M.
spelled_numbers <- function(text) {
  numbers <- as_number(text)
  words <- setdiff(text[is.na(numbers)], c(NA, MISSING_AMONG_NUMBERS))
  initials <- words[nchar(words) == 1]
  is_one_pair <- any(vapply(INITIALS, function(pair) all(initials %in% pair), TRUE))
  if (all(numbers %in% c(0, 1, NA)) && all(words %in% c(YES, NO)) && is_one_pair) {
    numbers[text %in% YES] <- 1
    numbers[text %in% NO] <- 0
  }
  numbers
}

# Stata keeps 0.7 in single precision, as 0.699999988. Such a number stands for the shortest decimal that rounds to it.
as_decimals <- function(numbers) {
  single <- function(x) readBin(writeBin(x, raw(), size = 4), "double", length(x), size = 4)
  open <- which(numbers != round(numbers))
  if (!all(single(numbers[open]) == numbers[open])) return(numbers)
  for (digits in 6:9) {
    decimals <- as.numeric(sprintf("%.*g", digits, numbers[open]))
    fits <- single(decimals) == numbers[open]
    numbers[open[fits]] <- decimals[fits]
    open <- open[!fits]
  }
  numbers
}

# `values` are numbers, text or dates, as plain_values() gives them.
read_column <- function(values) {
  if (is_date(values)) return(list(missing = is.na(values), text = format(values), is_date = TRUE))
  if (is.numeric(values)) return(list(missing = is.na(values), number = values, code = values))
  spelt <- unique(values)
  at <- match(values, spelt)
  text <- caseless(spelt)
  text[text %in% MISSING] <- NA
  numbers <- spelled_numbers(text)
  is_word <- !is.na(text) & is.na(numbers) & !(text %in% MISSING_AMONG_NUMBERS & !all(is.na(numbers)))
  cells <- trimmed(spelt)[at]
  if (any(is_word)) return(list(missing = is.na(text)[at], text = text[at], cells = cells, is_word = is_word[at]))
  is_code <- grepl(CODE, text, perl = TRUE) | text %in% setdiff(c(YES, NO), c("true", "false"))
  list(missing = is.na(numbers)[at], number = numbers[at], text = replace(text, !is_code, NA)[at],
       code = replace(numbers, is_code, NA)[at], cells = cells)
}

is_date <- function(values) inherits(values, c("Date", "POSIXt", "difftime"))

# A column of any class as numbers or text. `named` are the values that a mapping names.
plain_values <- function(values, wanted, named = NULL) {
  if (is_date(values)) return(values)
  if (is.factor(values) || inherits(values, "integer64")) return(as.character(values))
  codes <- without_declared_gaps(values)
  if (!is.character(codes)) codes <- as_decimals(as.double(codes))
  labels <- attr(values, "labels", exact = TRUE)
  if (is.null(names(labels))) codes else spelled_values(codes, labels, wanted, named)
}

# SPSS declares its codes for missing, and haven keeps them as attributes.
without_declared_gaps <- function(values) {
  codes <- as.vector(unclass(values))
  ends <- attr(values, "na_range", exact = TRUE)
  is_in_range <- if (is.null(ends)) FALSE else holds(codes >= ends[1] & codes <= ends[2])
  replace(codes, is_in_range | codes %in% attr(values, "na_values", exact = TRUE), NA)
}

# Codes with value labels, from Stata, SPSS or SAS. Each becomes its label or its code, whichever the mapping or the
# request names. The others become numbers where those are wanted, and else labels.
spelled_values <- function(codes, labels, wanted, named) {
  labels <- labels[!is.na(labels) & labels %in% codes & nzchar(names(labels))]
  is_gap <- grepl(MISSING_LABEL, caseless(names(labels)), perl = TRUE)
  codes[codes %in% labels[is_gap]] <- NA
  labels <- labels[!is_gap]
  if (!length(labels)) return(codes)
  as_text <- function(values) ifelse(is.na(values), NA, if (is.numeric(values)) number_text(values) else values)
  label <- names(labels)
  code <- as_text(unname(labels))

  # A label such as "Refused" is missing among numbers. A number that could mean a label never means a code.
  is_answer <- !grepl(UNANSWERED_LABEL, caseless(label), perl = TRUE)
  are_numbers <- all(codes %in% c(labels, NA)) && !anyNA(spelled_numbers(caseless(label[is_answer])))
  could_mean_label <- any(!is.na(as_number(label))) | (are_numbers & code %in% c("0", "1"))
  is_zero_one <- are_numbers || all(codes %in% c(0, 1, NA, labels[!is_answer]))
  as_numbers <- wanted$holds == "number" || (wanted$holds == "yes/no" && (length(named) > 0 || is_zero_one))
  spelling <- if (are_numbers || !as_numbers) label else code
  spelling[as_numbers & !is_answer] <- NA
  levels <- if (wanted$holds == "category") c(wanted[["statuses"]], wanted[["levels"]])
  for (name in rev(folded(c(named, levels)))) {
    spelling <- ifelse(folded(label) == name, label, ifelse(folded(code) == name & !could_mean_label, code, spelling))
  }
  place <- match(codes, labels)
  as.character(ifelse(is.na(place), as_text(codes), spelling[place]))
}

holds_level <- function(column, level) {
  is_plain_number <- identical(number_text(as_number(level)), level)
  found <- list(column$text == level, if (is_plain_number) column$code == as_number(level))
  holds(Reduce(`|`, found[lengths(found) > 0], FALSE) & !column$missing)
}

# Each row's status in one spelling: 2 for 2.0, and 1 and 0 for yes and no.
read_status <- function(column) {
  text <- if (is.null(column$text)) rep(NA_character_, length(column$missing)) else column$text
  numbers <- if (is.null(column$number)) as_number(text) else column$number
  numbers[is.na(numbers) & text %in% YES] <- 1
  numbers[is.na(numbers) & text %in% NO] <- 0
  distinct <- unique(numbers)
  ifelse(is.na(numbers), text, number_text(distinct)[match(numbers, distinct)])
}
