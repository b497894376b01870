"""Looking for what should be gone."""

import base64
import re

import pyarrow as pa
import pyarrow.parquet as pq


def decoded(name, content):
    """A file's bytes as text, with whatever Parquet or base64 hides in them."""
    text = content.decode("latin-1")
    if name.endswith(".parquet"):
        columns = pq.read_table(pa.BufferReader(content)).columns
        text += str([column.to_pylist() for column in columns if not pa.types.is_timestamp(column.type)])
    hidden = re.findall(r'\{"base64":"([^"]*)"\}', text)
    return text + "".join(base64.b64decode(found).decode("latin-1") for found in hidden)
