"""Reading the result of a SQL query. No error quotes the URL, which may hold a password."""

from pathlib import Path
from typing import Any

from ppdm.errors import InputError


def run_query(url: Any, query: str | None) -> tuple[list[str], list[list[Any]]]:
    """The names and columns that a query returns from a URL or a SQLite file. Nothing commits."""
    if not query:
        raise InputError(
            "A database needs a query.",
            hint='Add --query "SELECT * FROM name" (in Python, query=). A file at a web address '
            "must be downloaded first.",
        )
    try:
        import sqlalchemy
    except ImportError:
        raise InputError(
            "Reading a database needs SQLAlchemy.",
            hint='In your clone of ppdm, run: pip install ".[sql]"',
        ) from None

    problem = "The database URL is not valid"
    hint = "Write it as dialect://user:password@host/database, and install the dialect's driver."
    try:
        if isinstance(url, Path):
            url = sqlalchemy.URL.create("sqlite", database=str(url))
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        problem, hint = (
            "Cannot connect to the database",
            "Check the path, or the URL and its password.",
        )
        file = engine.url.database
        if engine.name == "sqlite" and file and "uri" not in engine.url.query:
            Path(file).stat()  # SQLite would create a missing file.
        with engine.connect() as connection:
            if engine.name == "sqlite":  # Its driver would commit a DROP by itself.
                connection.exec_driver_sql("PRAGMA query_only = ON")
            problem = "The query failed"
            hint = "Run it in the database's own client to see why. It must return rows."
            result = connection.execution_options(no_parameters=True).exec_driver_sql(query)
            names, rows = list(result.keys()), result.fetchall()
    except (sqlalchemy.exc.SQLAlchemyError, ImportError, OSError, ValueError) as error:
        # A driver's message can quote the URL or a cell.
        raise InputError(f"{problem} ({type(error).__name__}).", hint=hint) from None
    return names, [[row[position] for row in rows] for position in range(len(names))]
