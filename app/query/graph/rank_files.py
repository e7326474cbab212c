"""Reads scores that were computed elsewhere: Parquet or CSV with the columns `url_id` and `pagerank`."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from longline.core.errors import LonglineError, UsageError
from longline.core.plain_text import one_line
from longline.core.settings.storage_location import S3Place
from longline.query.graph.link_graph import Scores, in_chunks
from longline.query.graph.scratch_database import scratch_database
from longline.state.warc.bucket import Bucket

_READERS = {
    ".parquet": "read_parquet($files)",
    ".csv": "read_csv($files, header = true, all_varchar = true)",
    ".tsv": "read_csv($files, header = true, all_varchar = true)",
}
_FINISHED = "_SUCCESS"
_DOWNLOAD_BYTES = 16_000_000

_GIVEN = """
    CREATE TABLE given AS SELECT lower(replace(trim(CAST(url_id AS varchar)), '-', '')) AS id,
           TRY_CAST(pagerank AS double) AS score
    FROM {} WHERE url_id IS NOT NULL OR pagerank IS NOT NULL
"""
_FAULTS = {
    "is no url_id of 32 hex digits": "FROM given WHERE id IS NULL OR NOT regexp_full_match(id, '[0-9a-f]{32}')",
    "has a pagerank that is no number from 0 up": "FROM given WHERE score IS NULL OR NOT isfinite(score) OR score < 0",
    "has several scores": "FROM given GROUP BY id HAVING count(*) > 1",
}
_SCORES = "SELECT id, score / $total FROM given ORDER BY id"


@contextmanager
def read_scores(source: str, s3_endpoint: str | None) -> Iterator[Scores]:
    """From a file, or a job's folder, perhaps in a bucket. All are checked first, and scaled to a sum of 1."""
    with _local(source, s3_endpoint) as path, scratch_database() as database:
        files = _files(path, source)
        literal = [str(file).replace("[", "[[]").replace("*", "[*]").replace("?", "[?]") for file in files]
        try:
            database.execute(_GIVEN.format(_READERS[files[0].suffix.lower()]), {"files": literal})
        except duckdb.BinderException:
            raise LonglineError(f"{source} must have the columns url_id and pagerank") from None
        except (duckdb.InvalidInputException, duckdb.ConversionException, duckdb.IOException) as error:
            raise LonglineError(f"cannot read {source}: {one_line(str(error).splitlines()[0])}") from None
        for fault, rows in _FAULTS.items():
            for (bad,) in database.execute(f"SELECT id {rows} LIMIT 1").fetchall():
                raise LonglineError(f"in {source}, {one_line(bad or '', 80)!r} {fault}")
        ((total,),) = database.execute("SELECT sum(score) FROM given").fetchall()
        if not total:
            raise LonglineError(f"{source} has no score above 0")
        yield in_chunks(database.execute(_SCORES, {"total": total}))


def _files(path: Path, source: str) -> list[Path]:
    if not path.exists():
        raise UsageError(f"there is no {source}")
    files = sorted(file for file in path.iterdir() if file.name[0] not in "._") if path.is_dir() else [path]
    if path.is_dir() and not (path / _FINISHED).exists():
        raise LonglineError(f"{source} has no {_FINISHED}, so its job has not finished: or else name one file")
    kinds = {file.suffix.lower() for file in files}
    if len(kinds) != 1 or not kinds <= _READERS.keys():
        raise UsageError(f"{source} must hold files of one of these kinds: {', '.join(_READERS)}")
    return [file.absolute() for file in files]


@contextmanager
def _local(source: str, s3_endpoint: str | None) -> Iterator[Path]:
    if not source.startswith(("s3://", "s3a://")):  # the second is Spark's name for it
        yield Path(source).expanduser()
        return
    url = "s3://" + source.partition("://")[2]
    folder, _, file = url.rpartition("/") if Path(url).suffix.lower() in _READERS else (url, "", "")
    try:
        bucket = Bucket(S3Place.of(folder, s3_endpoint))
    except ValueError as error:
        raise UsageError(f"bad place {source!r}: {error}") from None
    with tempfile.TemporaryDirectory() as copy:
        for name in [file] if file else filter(None, bucket.names()):
            with Path(copy, name).open("wb") as target:
                for start in range(0, bucket.size(name), _DOWNLOAD_BYTES):
                    target.write(bucket.read(name, start, _DOWNLOAD_BYTES))
        yield Path(copy, file)
