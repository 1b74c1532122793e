"""Full-text indexes that return the same results on both databases.

Text is tokenized here, because the databases' tokenizers differ. SQLite uses FTS5, and PostgreSQL a GIN index.
"""

import re
import unicodedata
from collections.abc import Iterable

from sqlalchemy import BigInteger, Connection, Select, TableClause, Text, column, func, literal_column, select, table

from revtrail.db.bulk import insert_rows

# An entry of a PostgreSQL index must fit in a third of a page.
_MAX_WORD_LENGTH = 200
_WORD = re.compile(rf"[^\W_]{{1,{_MAX_WORD_LENGTH}}}")
_ACCENTS = re.compile("[\u0300-\u036f]")


def normalize_search_text(text: str) -> str:
    """Return `text` case-folded and without accents."""
    if text.isascii():
        return text.lower()
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())


def split_words(text: str) -> list[str]:
    return _WORD.findall(normalize_search_text(text))


full_text_tables: dict[str, TableClause] = {}


class FullTextIndex:
    """An index of texts by id. Its table is outside the shared metadata, which cannot describe virtual tables."""

    def __init__(self, name: str) -> None:
        self.table = table(name, column("rowid", BigInteger), column("words", Text))
        full_text_tables[name] = self.table

    def create_table(self, connection: Connection) -> None:
        name = self.table.name
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql(f"CREATE VIRTUAL TABLE {name} USING fts5(words, tokenize=ascii, columnsize=0)")
        else:
            connection.exec_driver_sql(f"CREATE TABLE {name} (rowid bigint PRIMARY KEY, words text NOT NULL)")
            connection.exec_driver_sql(f"CREATE INDEX ix_{name} ON {name} USING gin (string_to_array(words, ' '))")

    def add_texts(self, connection: Connection, texts: Iterable[tuple[int, str]]) -> None:
        # Sorted, because FTS5 flushes its buffer whenever an id is lower than the previous one.
        insert_rows(connection, self.table, sorted((key, f" {' '.join(split_words(text))} ") for key, text in texts))

    def remove_texts(self, connection: Connection, ids: Iterable[int] | Select[int]) -> None:
        connection.execute(self.table.delete().where(self.table.c.rowid.in_(ids)))

    def select_phrase_matches(self, connection: Connection, phrase: list[str]) -> Select[int]:
        """Select the ids of the texts that contain the tokens of `phrase` in sequence."""
        ids, indexed = select(self.table.c.rowid), self.table.c.words
        sequence = " ".join(phrase)
        if connection.dialect.name == "sqlite":
            return ids.where(indexed.op("MATCH")(f'"{sequence}"'))
        space = literal_column("' '", Text)
        has_all = func.string_to_array(indexed, space).op("@>")(func.string_to_array(sequence, space))
        return ids.where(has_all, indexed.contains(f" {sequence} "))

    def select_word_matches(self, connection: Connection, tokens: list[str]) -> Select[int]:
        """Select the ids of the texts that contain any of `tokens`."""
        ids, indexed = select(self.table.c.rowid), self.table.c.words
        if connection.dialect.name == "sqlite":
            return ids.where(indexed.op("MATCH")(" OR ".join(f'"{word}"' for word in tokens)))
        space = literal_column("' '", Text)
        return ids.where(func.string_to_array(indexed, space).op("&&")(func.string_to_array(" ".join(tokens), space)))
