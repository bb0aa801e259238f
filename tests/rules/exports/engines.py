"""Running exported rules for real."""

import sqlite3
from contextlib import closing

import duckdb
import pyarrow as pa

SQLITE_TYPES = {pa.float64(): "REAL", pa.string(): "TEXT"}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def in_sqlite(query, columns, table="samples"):
    """`columns` maps names to lists of values."""
    types = (SQLITE_TYPES.get(pa.array(values).type, "INTEGER") for values in columns.values())
    declared = ", ".join(
        f"{quoted(name)} {kind}" for name, kind in zip(columns, types, strict=True)
    )
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE {quoted(table)} ({declared})")
        insert = f"INSERT INTO {quoted(table)} VALUES ({', '.join('?' * len(columns))})"
        database.executemany(insert, zip(*columns.values(), strict=True))
        return database.execute(query).fetchall()


def in_duckdb(query, columns, table="samples"):
    with duckdb.connect(config={"threads": 1}) as database:
        database.register("given", pa.table(columns))
        database.execute(f"CREATE TABLE {quoted(table)} AS SELECT * FROM given")
        return database.execute(query).fetchall()


def imported(source):
    namespace = {}
    exec(compile(source, "rules.py", "exec"), namespace)
    return namespace


def in_python(source, columns):
    decide = imported(source)["decide"]
    rows = zip(*columns.values(), strict=True)
    return [decide(dict(zip(columns, row, strict=True))) for row in rows]
