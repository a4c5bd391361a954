"""The tables at a SQLAlchemy URL. No message holds its credentials, and no name is spliced into SQL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from pathlib import Path
from urllib.parse import quote, quote_plus

from sqlalchemy import URL, Engine, NullPool, column, create_engine, inspect, make_url, select, table
from sqlalchemy.exc import ArgumentError, NoSuchModuleError

from mock_mcp.errors import BadInput, describe, unknown
from sim.golden.tables.table import Grid, Unreadable
from sim.text.display import clipped


def sql_grids(source: str, names: Sequence[str]) -> Iterator[Grid]:
    """Those named, as NAME or SCHEMA.NAME; or else every table and view of the default schema."""
    try:
        url = make_url(source)
    except (ArgumentError, ValueError):
        raise BadInput("the database's URL cannot be read; write dialect://USER:PASSWORD@HOST/NAME") from None
    if "@" in f"{url.host}{url.database}" and url.username:  # part of a password would pass for the address
        raise BadInput("the database's URL has two @ signs; write one in a password as %40")
    public = URL.create(
        url.drivername, host=url.host, port=url.port, database=url.database
    ).render_as_string()
    if url.get_backend_name() == "sqlite":
        public = f"sqlite:///{url.database}"
        if "uri" not in url.query and not Path(url.database or "").is_file():  # connecting would create it
            raise BadInput(f"{public}: no such file; write sqlite:///relative.db or sqlite:////absolute.db")
    with _refusing(url, public):
        engine = create_engine(url, poolclass=NullPool)
        own = _names(engine, None)
        if not (names or own):
            raise BadInput(f"{public}: there is no table in its default schema; name one as SCHEMA.NAME")
        for name in names or own:
            schema, _, last = ("", "", name) if name in own else name.rpartition(".")
            if last not in (known := _names(engine, schema) if schema else own):
                raise BadInput(f"{public}: {unknown('table', last, known)}")
            rows = _rows(engine, url, public, schema or None, last)
            yield Grid(f"{public}, table {name}", rows, headed=True)


def _names(engine: Engine, schema: str | None) -> list[str]:
    catalogue = inspect(engine)
    if schema and schema not in (known := catalogue.get_schema_names()):
        raise BadInput(unknown("schema", schema, known))
    return [*catalogue.get_table_names(schema), *catalogue.get_view_names(schema)]


def _rows(engine: Engine, url: URL, public: str, schema: str | None, name: str) -> Iterator[list[str]]:
    with _refusing(url, public), engine.connect() as connection:
        header = [each["name"] for each in inspect(connection).get_columns(name, schema)]
        yield header
        source = table(name, *map(column, header), schema=schema)
        for row in connection.execute(select(source)):
            yield list(map(_text, row))


def _text(value: object) -> str:
    if isinstance(value, float | Decimal):
        return "" if value != value else f"{Decimal(str(value)).normalize():f}"
    if value is None or isinstance(value, str | int | date):
        return "" if value is None else str(value)
    return Unreadable(f"it holds a {type(value).__name__}; cast it to text in a view")


@contextmanager
def _refusing(url: URL, public: str) -> Iterator[None]:
    try:
        yield
    except BadInput:
        raise
    except (NoSuchModuleError, ImportError) as error:
        remedy = "install its driver, such as databricks-sqlalchemy or psycopg"
        raise BadInput(f"{public}: {error}; {remedy}") from None
    except Exception as error:  # drivers raise their own kinds, and some repeat the connection string
        reason = describe(getattr(error, "orig", None) or error)
        secrets = [
            url.password,
            url.username,
            *(v for values in url.normalized_query.values() for v in values),
        ]
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            for spelling in (secret, quote(secret, safe=""), quote_plus(secret)):
                reason = reason.replace(spelling, "***")
        raise BadInput(f"{public}: {clipped(reason, 300)}; check the address and your rights") from None
