"""Write `ledger.duckdb`, which gives any DuckDB client in the ledger's folder views of the sealed rows."""

import hashlib
from pathlib import Path
from tempfile import TemporaryDirectory

from router.files.disk import draft_beside, publish
from router.ledger.schema.columns import TABLES, columns_of, literal
from router.ledger.schema.views import create_views_sql
from router.ledger.storage.location import Location
from router.ledger.storage.relations import relation
from router.ledger.storage.segments import PLACEHOLDER
from router.ledger.storage.workspace import connect

STORAGE_VERSION = "v1.0.0"
"""An old storage version, so that older DuckDB clients can open the file."""


def ensure_views_file(location: Location, working_folder: Path) -> None:
    """Write the file if it is missing or was made for other columns. The caller holds the upkeep lock."""
    path, stamp = location.folder / "ledger.duckdb", location.folder / "views.sha256"
    statements = create_views_sql({table: _sealed_relation(table) for table in TABLES})
    digest = hashlib.sha256(statements.encode()).hexdigest().encode()
    placeholders = {table: location.segments / table / PLACEHOLDER for table in TABLES}
    if all(each.exists() for each in (path, stamp, *placeholders.values())) and stamp.read_bytes() == digest:
        return
    # DuckDB reads a view's files to create it, so it is shown only placeholders, which cannot be damaged.
    with TemporaryDirectory(dir=working_folder) as name, connect(Path(name)) as connection:
        model = Path(name)
        for table, placeholder in placeholders.items():
            empty = model / "segments" / table / PLACEHOLDER
            empty.parent.mkdir(parents=True)
            connection.execute(f"COPY (FROM {relation(table, [])}) TO {literal(empty)}")
            _install(location, empty.read_bytes(), placeholder)
        connection.execute(f"SET file_search_path = {literal(model)}")
        connection.execute(f"ATTACH {literal(model / path.name)} (STORAGE_VERSION '{STORAGE_VERSION}')")
        connection.execute(f"USE ledger; BEGIN; {statements}; COMMIT; USE memory; DETACH ledger")
        _install(location, (model / path.name).read_bytes(), path)
    _install(location, digest, stamp)


def _install(location: Location, content: bytes, path: Path) -> None:
    with draft_beside(location.folder / path.name) as draft:
        draft.write_bytes(content)
        publish(draft, path)


def _sealed_relation(table: str) -> str:
    # The paths are relative, so that a copied ledger never reads the original.
    values = ", ".join(
        f'"{column.name}"'
        if column.default_sql == "NULL"
        else f'coalesce("{column.name}", {column.default_sql}) AS "{column.name}"'
        for column in columns_of(table)
    )
    files = f"'segments/{table}/*/*.parquet', union_by_name = true, hive_partitioning = false"
    return f"(SELECT {values}, batch FROM read_parquet({files}))"
