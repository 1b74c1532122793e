"""Precompiled queries for hot paths. On SQLite, SQLAlchemy's overhead would exceed the query time."""

import json
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import BindParameter, CompoundSelect, Connection, Select, bindparam, func, select
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import DBAPIError
from sqlalchemy.sql.elements import BinaryExpression
from sqlalchemy.sql.visitors import replacement_traverse

_DIALECT = sqlite.dialect(paramstyle="named")


class _CompiledQuery(NamedTuple):
    sql: str
    constants: dict[str, Any]
    # The names of the list parameters.
    lists: list[str]
    # By column index, for types such as JSON that the driver does not convert.
    converters: Mapping[int, Callable[[Any], Any]]


class PreparedQuery:
    """A SELECT whose parameters are numbers, strings or, if `expanding`, lists of them."""

    def __init__(self, query: Select[*tuple[Any, ...]] | CompoundSelect[*tuple[Any, ...]]) -> None:
        self._query = query

    def fetch_rows(self, connection: Connection, parameters: Mapping[str, Any]) -> Sequence[Sequence[Any]]:
        driver = connection.connection.dbapi_connection
        if not isinstance(driver, sqlite3.Connection):
            return connection.execute(self._query, parameters).all()
        sql, constants, lists, converters = self._compiled
        values = {**constants, **parameters}
        for name in lists:
            values[name] = json.dumps(values[name])
        try:
            rows = driver.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise DBAPIError.instance(sql, None, error, sqlite3.Error) from error
        for column, convert in converters.items():
            rows = [
                row if row[column] is None else (*row[:column], convert(row[column]), *row[column + 1 :])
                for row in rows
            ]
        return rows

    @cached_property
    def _compiled(self) -> _CompiledQuery:
        lists = []

        def bind_list_as_json(element: Any, **_: Any) -> Any:
            """Bind an IN list as one JSON array, so that the statement is independent of its length."""
            parameter = element.right if isinstance(element, BinaryExpression) else None
            if not (isinstance(parameter, BindParameter) and parameter.expanding):
                return None
            lists.append(parameter.key)
            items = func.json_each(bindparam(parameter.key)).table_valued("value")
            return element.left.operate(element.operator, select(items.c.value))

        query: Any = replacement_traverse(self._query, {}, bind_list_as_json)
        compiled = query.compile(dialect=_DIALECT)
        constants = {name: bind.value for bind, name in compiled.bind_names.items() if not bind.required}
        types = (column.type.dialect_impl(_DIALECT) for column in self._query.selected_columns)
        processors = (column_type.result_processor(_DIALECT, None) for column_type in types)
        converters = {index: convert for index, convert in enumerate(processors) if convert}
        return _CompiledQuery(compiled.string, constants, lists, converters)
