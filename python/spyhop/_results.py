# SPDX-License-Identifier: MIT
"""Reads the views of a results database, as rows that pandas.DataFrame() takes."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, Dict, List, Mapping, Union

from ._names import Figures, unknown
from ._wire import SpyhopError

AnyPath = Union[str, "os.PathLike[str]"]
Row = Dict[str, Any]

_APPLICATION_ID = 0x53505948  # "SPYH"
_FORMAT = 2
_WITH_JSON = ("actions", "events", "faults", "holds")

# In these views, a name that no row has is a mistake, and not an empty answer.
_NAMED = {"metrics": "metric", "port_metrics": "metric", "summary": "figure"}


def connect(database: AnyPath) -> sqlite3.Connection:
    """Never makes the file, nor changes it."""
    path = Path(database).absolute()
    if not path.is_file():
        raise SpyhopError(f"{database}: no such file; make one with `spyhop sim`")

    connection = sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=60)
    try:
        connection.execute("PRAGMA query_only = ON")
        owner, version = connection.execute(
            "SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
    except sqlite3.DatabaseError:
        owner = version = 0
    if owner == _APPLICATION_ID and version <= _FORMAT:
        return connection
    connection.close()
    raise SpyhopError(f"{database}: it is not a Spyhop results database" if owner != _APPLICATION_ID
                      else f"{database}: its format is newer than this package; upgrade that")


def _check(what: str, name: object, connection: sqlite3.Connection, sql: str) -> None:
    names = [row[0] for row in connection.execute(sql)]
    if name not in names:
        raise SpyhopError(unknown(what, name, names))


def _select(connection: sqlite3.Connection, view: str, where: Mapping[str, object]) -> List[Row]:
    _check("view", view, connection, "SELECT name FROM sqlite_master WHERE type = 'view'")
    source = '"' + view.replace('"', '""') + '"'
    columns = [row[1] for row in connection.execute(f"PRAGMA table_info({source})")]
    for column in where:
        if column not in columns:
            raise SpyhopError(unknown("column", column, columns))

    tests = "".join(' AND "' + column.replace('"', '""') + '" IS ?' for column in where)
    order = " ORDER BY run_id, time_s" if {"run_id", "time_s"} <= set(columns) else ""
    rows = [dict(zip(columns, row)) for row in connection.execute(
        f"SELECT * FROM {source} WHERE 1{tests}{order}", list(where.values()))]
    if not rows and view in _NAMED and "name" in where:
        _check(_NAMED[view], where["name"], connection, f"SELECT DISTINCT name FROM {source}")
    for row in rows if view in _WITH_JSON else ():
        row["detail"] = json.loads(row["detail"] or "{}")
    return rows


def load(database: AnyPath, view: str, **where: object) -> List[Row]:
    """The rows of a view of docs/results.md, such as load("results.db", "metrics", name="lag").
    Each keyword is a column, and the value that it must have."""
    with closing(connect(database)) as connection:
        return _select(connection, view, where)


class Run:
    """What simulate() gives. `summary` has its figures by name."""

    def __init__(self, connection: sqlite3.Connection, run_id: int) -> None:
        self._connection = connection
        self.run_id = run_id
        self.summary: Dict[str, float] = Figures(
            (row["name"], row["value"]) for row in self.load("summary"))

    def load(self, view: str, **where: object) -> List[Row]:
        """As spyhop.load(), for this run."""
        return _select(self._connection, view, {**where, "run_id": self.run_id})

    def __del__(self) -> None:
        self._connection.close()

    def __repr__(self) -> str:
        return f"<spyhop.Run {self.run_id}: {self.summary}>"
