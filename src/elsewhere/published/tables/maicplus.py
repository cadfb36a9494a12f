"""The aggregate file of the R package maicplus: one row an arm, with columns such as `AGE_MEAN`."""

import re

from elsewhere.published.tables.standard_grid import GridRows

_COLUMN = re.compile(r"(.+)_(mean|median|sd|count|prop)", re.I)


def is_maicplus(rows: GridRows) -> bool:
    header = [cell.strip().upper() for cell in rows[0]] if rows else []
    return "N" in header and any(map(_COLUMN.fullmatch, header))


def as_table(rows: GridRows) -> GridRows:
    """The same figures with a line for each variable and statistic, and a column for each arm."""
    headings, sizes, variables = [], [], dict[str, GridRows]()
    for name, *cells in ([cell.strip() for cell in column] for column in zip(*rows, strict=True)):
        if found := _COLUMN.fullmatch(name):
            variables.setdefault(found[1], []).append([found[1], found[2], *cells])
        elif name.upper() == "N":
            sizes.append(["N", "", *cells])
        elif name.upper() in ("STUDY", "ARM"):
            headings.append(["", "", *cells])
        else:
            variables[name] = [[name, "", *cells]]
    return headings + sizes + [line for lines in variables.values() for line in lines]
