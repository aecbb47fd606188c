"""Times polars or pyarrow reading a table into memory, or converts a CSV file to Parquet.

The action `store` also writes what pyarrow read, uncompressed and synced, as an import does.
"""

import importlib
import os
import sys
import time
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = os.environ["OMP_NUM_THREADS"]
action, path = sys.argv[1], Path(sys.argv[2])
library = importlib.import_module("polars" if action == "polars" else "pyarrow.parquet")
start = time.perf_counter()
if action == "convert":
    library.write_table(importlib.import_module("pyarrow.csv").read_csv(path), path.with_suffix(".parquet"))
else:
    table = library.read_csv(path) if action == "polars" else library.read_table(path)
if action == "store":
    with open(path.with_suffix(".arrow"), "wb") as file:
        with importlib.import_module("pyarrow.ipc").new_file(file, table.schema) as writer:
            writer.write_table(table)
        file.flush()
        os.fsync(file.fileno())
print(time.perf_counter() - start)
