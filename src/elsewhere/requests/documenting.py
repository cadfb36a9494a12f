"""Gives a request its data dictionary: what the evaluator wrote, and what the rows show. Gives rows its labels."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from elsewhere.data.cohort import Cohort
from elsewhere.data.spellings import fold
from elsewhere.errors import DataError, abridged, slip_for, suggest
from elsewhere.findings import Finding
from elsewhere.findings.requests import NOT_IN_ROWS
from elsewhere.requests.describing import described_column, described_outcome, with_vocabulary
from elsewhere.requests.features import Feature
from elsewhere.summaries.dictionary import Description, Dictionary
from elsewhere.summaries.dictionary_text import POPULATION, GivenDictionary, Texts, read_texts
from elsewhere.summaries.request import Request


def with_dictionary(request: Request, cohort: Cohort, statuses: Mapping[str, int], texts: Texts) -> Request:
    """`statuses` counts the values of the outcome's column."""
    columns = {request.outcome: described_outcome(cohort, statuses)}
    if cohort.follow_up:
        times = Cohort({cohort.time_name: cohort.follow_up.time})
        time = described_column(Feature(times, cohort.time_name))
        columns[cohort.time_name] = replace(time, holds="number", share=None, levels={}, other_levels=0.0)
    implied = request.described
    for name in request.columns:
        is_readable = name in cohort and cohort.kind(name) != "other"
        columns[name] = described_column(Feature(cohort, cohort.find(name))) if is_readable else implied[name]

    written, noted = _by_column(texts, cohort, columns)
    for name, column in columns.items():
        parts = written.get(name, {})
        label = parts.get("label") or cohort.labels_of.get(name)
        column = replace(column, label=label, unit=parts.get("unit"), definition=parts.get("definition"))
        columns[name] = with_vocabulary(name, column)
    models = {name: label for name in cohort.predictions if (label := written.get(name, {}).get("label"))}
    dictionary = Dictionary(columns, written.get(POPULATION, {}).get("definition"), models)
    return replace(request, dictionary=dictionary, findings=(*request.findings, *noted))


def labelled(cohort: Cohort, dictionary: GivenDictionary | None) -> Cohort:
    """The same rows, with the dictionary's labels and units in place of any that their file gave."""
    if dictionary is None:
        return cohort
    roles = [cohort.outcome_name, cohort.time_name] if cohort.follow_up else [cohort.outcome_name]
    written, noted = _by_column(read_texts(dictionary), cohort, [*roles, *cohort.names])
    changed = cohort.with_findings(noted)
    for name, parts in written.items():
        if name != POPULATION and ("label" in parts or "unit" in parts):
            column = Description("number", parts.get("label") or cohort.labels_of.get(name), parts.get("unit"))
            changed.labels_of[name] = column.title(name)
    return changed


def _by_column(texts: Texts, cohort: Cohort, columns: Collection[str]) -> tuple[Texts, list[Finding]]:
    """The texts under the rows' own spellings, and a note of any that are of no column. `columns` are those in use."""
    by_folded = {fold(name): name for name in (*cohort.names, *cohort.predictions, *columns)}
    written: Texts = {}
    for given, parts in texts.items():
        name = given if given in columns else by_folded.get(fold(given), given)
        if fold(given) not in by_folded and fold(given).strip("()") in ("population", "outcome"):
            name = POPULATION if "population" in fold(given) else cohort.outcome_name
            parts = {"definition": parts["label"]} if set(parts) == {"label"} else parts
        written[name] = written.get(name, {}) | parts
    unknown = [name for name in written if name != POPULATION and fold(name) not in by_folded]
    _refuse_slips(unknown, [name for name in columns if name not in written], len(unknown) == len(written))
    return written, [NOT_IN_ROWS(names=abridged(map(repr, unknown), 5))] if unknown else []


def _refuse_slips(unknown: list[str], undescribed: list[str], are_all: bool) -> None:
    """A codebook may describe more columns than the rows have. But a name that is nearly a needed one is a slip."""
    for name in unknown:
        if are_all or slip_for(name, undescribed):
            raise DataError(f"The dictionary describes {name!r}, which is not a column. {suggest(name, undescribed)}")
