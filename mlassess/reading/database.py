"""A `.sql` file, run against the database that MLASSESS_DATABASE names."""

import os
import re
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from mlassess.config.dataset import Reading
from mlassess.errors import UserError
from mlassess.reading.delimited import open_text
from mlassess.reading.files import File
from mlassess.reading.header import Names
from mlassess.reading.records import BATCH_VALUES, Records
from mlassess.reading.sheet import Source

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine

_VARIABLE = "MLASSESS_DATABASE"
_FORMS = "sqlite:///shop.db or postgresql://USER:PASSWORD@HOST/NAME"


def open_query(file: File, reading: Reading) -> Source:
    """Runs it once, to its end, so that a failure comes before any row is used."""
    if reading.skip_rows or reading.totals_row:
        raise UserError(
            f"{file.name}: a query's rows come in no fixed order, so dataset.skip_rows and "
            "dataset.totals_row cannot name any. Leave them out with WHERE."
        )
    with open_text(file, reading.encoding) as stream:
        query = stream.read().removeprefix("\ufeff")
    records = Records()
    try:
        names = _fetch(file.name, query, records)
    except ImportError:
        raise UserError(
            f"{file.name}: queries need SQLAlchemy, and psycopg for PostgreSQL. Install mlassess "
            "with its extra: pip install '.[sql]'."
        ) from None
    if not records.n_rows:
        raise UserError(f"{file.name}: the query gave no rows. Check its conditions.")
    # A table that was loaded from CSV as it stood has text in every column.
    typed = set(records.types) != {pa.string()}
    return Source(Names(file.name, names), records.read, (), unordered=True, typed=typed)


def _fetch(name: str, query: str, records: Records) -> list[str]:
    """Gives the columns' names. No message may quote the address."""
    from sqlalchemy.exc import SQLAlchemyError

    address = _address(name)
    try:
        engine, read_only = _engine(address)
        connection = engine.connect()
    except (SQLAlchemyError, ValueError) as error:
        cause = re.sub(r"""(".*"|'.*')""", "...", _cause(error, address).rpartition("failed: ")[2])
        raise UserError(f"{name}: cannot connect to {_VARIABLE} ({cause}). Check it.") from None
    try:
        connection.exec_driver_sql(read_only)
        streaming = {"stream_results": True, "no_parameters": True}
        result = connection.exec_driver_sql(query, execution_options=streaming)
        names = [key.strip() for key in result.keys()]  # noqa: SIM118
        for rows in result.partitions(BATCH_VALUES // max(len(names), 8)):
            records.add(list(zip(*rows, strict=True)), len(rows))
    except SQLAlchemyError as error:
        cause = _cause(error, address)
        if getattr(error, "connection_invalidated", False):
            raise UserError(f"{name}: the connection was lost ({cause}). Try again.") from None
        raise UserError(
            f"{name}: the query failed ({cause}). The file must hold one query, which only reads."
        ) from None
    finally:
        with suppress(SQLAlchemyError):
            connection.close()
    return names


def _address(name: str) -> "URL":
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    with suppress(ArgumentError, ValueError):
        address = make_url(os.environ.get(_VARIABLE, "").strip())
        if address.get_backend_name() in ("sqlite", "postgresql", "postgres"):
            return address
    raise UserError(f"{name}: set {_VARIABLE} to the database's address, as in {_FORMS}.")


def _engine(address: "URL") -> tuple["Engine", str]:
    """And the statement that opens a transaction in which nothing can be written."""
    from sqlalchemy import NullPool, create_engine

    if address.get_backend_name() == "sqlite":  # a missing file must not be created
        path = Path((address.database or "").removeprefix("file:")).absolute()
        uri = f"{path.as_uri()}?mode=ro"
        return create_engine(
            "sqlite://", creator=lambda: sqlite3.connect(uri, uri=True), poolclass=NullPool
        ), "BEGIN"
    # psycopg takes one statement at a time, so a COMMIT in the file cannot end the transaction.
    query = {"connect_timeout": "20", **address.query}
    address = address.set(drivername="postgresql+psycopg", query=query)
    return create_engine(address, poolclass=NullPool), "SET TRANSACTION READ ONLY"


def _cause(error: Exception, address: "URL") -> str:
    cause = " ".join(str(getattr(error, "orig", error)).partition("\n")[0].split())
    for secret in filter(None, [address.password, address.query.get("password"), address.host]):
        cause = re.sub(rf"(?<!\w){re.escape(str(secret))}(?!\w)", "...", cause)
    return cause.rstrip(".")
