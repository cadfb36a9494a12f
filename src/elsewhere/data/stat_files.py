"""Stata's, SPSS's and SAS's files of records, through ReadStat. What a file declares as missing is missing."""

import pickle
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import polars as pl

from elsewhere.data.labelled import labelled
from elsewhere.data.opening import check_size, damaged, reading
from elsewhere.data.tidying import Records
from elsewhere.errors import FileError
from elsewhere.termination import cleaning_up

# How each kind of file starts, by the name of its reader in pyreadstat. Before Stata 13, the first byte is the version.
STARTS = {
    "read_dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "read_sav": rb"\$FL[23]@\(#\)",
    "read_por": rb"(?s).{40}ASCII SPSS PORT FILE",
    "read_sas7bdat": rb"\0{12}\xc2\xea\x81\x60\xb3\x14\x11\xcf",
    "read_xport": rb"HEADER RECORD\*{7}LIB(RARY|V8)",
}
CPORT_START = b"**COMPRESSED** **COMPRESSED**"
TRANSPORT_RECORD = 80
TRANSPORT_ROWS = re.compile(rb"HEADER RECORD\*{7}OBS.{57}", re.DOTALL)  # The record above a table's rows.


def stat_reader(start: bytes) -> str | None:
    return next((reader for reader, pattern in STARTS.items() if re.match(pattern, start)), None)


def read_stat_file(content: bytes, path: Path, reader: str, most_cells: int) -> Records:
    if content.startswith(b"<stata_dta>") and not content.endswith(b"</stata_dta>"):  # The value labels come last.
        raise damaged(path, ValueError("its end is missing"))
    if reader == "read_xport" and len(TRANSPORT_ROWS.findall(content)) > 1:
        raise FileError(f"{path} holds several tables. Export only the one with the rows.")
    frame, about = _read(reader, content, path, most_cells)
    check_size(path, (about.number_rows or frame.height) * about.number_columns, most_cells, "cells")
    if reader == "read_xport" and not _is_whole_transport(content, sum(about.variable_storage_width.values())):
        raise damaged(path, ValueError("its last row is not whole"))
    is_sas = reader in ("read_sas7bdat", "read_xport")
    value_labels = _sas_labels(path, about.variable_to_label) if is_sas else about.variable_value_labels

    def column(codes: pl.Series) -> pl.Series:
        is_single = about.readstat_variable_types.get(codes.name) == "float" and codes.dtype.is_float()
        return labelled(codes.cast(pl.Float32) if is_single else codes, value_labels.get(codes.name, {}))

    labels = {name: label for name, label in about.column_names_to_labels.items() if label and label != name}
    return Records(pl.DataFrame(list(map(column, frame))), labels=labels)


def _read(reader: str, content: bytes, path: Path, most_cells: int) -> tuple[pl.DataFrame, Any]:
    """ReadStat crashes on some damaged files, so it runs in a process of its own."""
    program = str(Path(__file__).with_name("readstat_process.py"))
    command = [sys.executable, "-P", program, reader, str(most_cells)]
    with cleaning_up():
        done = subprocess.run(command, input=content, capture_output=True)
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().splitlines() or ["its reader crashed"]
        raise damaged(path, ValueError(last_words[-1]))
    frame, about = pickle.loads(done.stdout)
    return frame, about


def _is_whole_transport(content: bytes, row_bytes: int) -> bool:
    """A transport file does not count its rows. Only spaces may follow the last, to fill its record."""
    header = TRANSPORT_ROWS.search(content)
    if not header or len(content) % TRANSPORT_RECORD:
        return False
    left_over = (len(content) - header.end()) % max(row_bytes, 1)
    return content.endswith(b" " * left_over)


def _sas_labels(path: Path, formats: dict[str, str]) -> dict[str, dict[Any, str]]:
    """SAS keeps value labels apart, as the `formats` of a catalogue, which may lie beside the file."""
    catalogues = filter(Path.is_file, (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")))
    if not formats or not (catalogue := next(catalogues, None)):
        return {}
    with reading(catalogue):
        stored = _read("read_sas7bcat", catalogue.read_bytes(), catalogue, 0)[1].value_labels
    labels = {_without_width(own): found for own, found in stored.items()}
    return {name: labels.get(_without_width(own), {}) for name, own in formats.items()}


def _without_width(sas_format: str) -> str:
    return sas_format.upper().rstrip("0123456789.")
