"""Tables to and from the bytes of a Parquet file."""

import pyarrow as pa
import pyarrow.parquet as pq

from dropstudy.errors import StoreError
from dropstudy.store.files import Files


def encode(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", write_page_checksum=True)
    return bytes(sink.getvalue())


def read(files: Files, path: str) -> pa.Table:
    """Raises `FileNotFoundError`, or `StoreError` if the file is damaged."""
    content = files.read(path)
    try:
        return pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True).read()
    except (pa.ArrowException, OSError) as error:
        raise StoreError(f"{path} in the store {files.name} is damaged; restore or remove it ({error})") from error
