"""Reading the result of a SQL query. No error quotes the URL, which may hold a password."""

from pathlib import Path
from typing import Any

from ppdm.errors import InputError


def run_query(url: Any, query: str | None) -> tuple[list[str], list[list[Any]]]:
    """The names and columns that a query returns. Its transaction is never committed."""
    if not query:
        raise InputError(
            "A URL is read as a database, and needs a query.",
            hint='Add --query "SELECT * FROM name". Download a file before reading it.',
        )
    try:
        import sqlalchemy
    except ImportError:
        raise InputError(
            "Reading a database needs SQLAlchemy.", hint="Run: pip install 'ppdm[sql]'"
        ) from None

    problem = "The database URL is not valid"
    hint = "Write it as dialect://user:password@host/database, and install the dialect's driver."
    try:
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        problem, hint = "Cannot connect to the database", "Check the URL and the password."
        file = engine.url.database
        if engine.name == "sqlite" and file and "uri" not in engine.url.query:
            Path(file).stat()  # SQLite would create a missing file.
        with engine.connect() as connection:
            problem = "The query failed"
            hint = "Run it in the database's own client to see why. It must return rows."
            result = connection.execution_options(no_parameters=True).exec_driver_sql(query)
            names, rows = list(result.keys()), result.fetchall()
    except (sqlalchemy.exc.SQLAlchemyError, ImportError, OSError, ValueError) as error:
        # A driver's message can quote the URL or a cell.
        raise InputError(f"{problem} ({type(error).__name__}).", hint=hint) from None
    return names, [[row[position] for row in rows] for position in range(len(names))]
