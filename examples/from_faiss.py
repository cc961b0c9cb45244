"""Moves a FAISS index and the Parquet file that describes its vectors into LandQL.

    python examples/from_faiss.py plots.faiss plots.parquet plots.lql plots [--id COLUMN]

Row i of the file describes vector i, unless a column holds the ids that the vectors were added with.
"""

import argparse
import sys
from collections.abc import Callable, Iterator

import faiss
import landql
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

Lookup = Callable[[NDArray[np.int64]], NDArray[np.float32]]
WHOLE_VECTORS = (faiss.IndexFlat, faiss.IndexHNSWFlat, faiss.IndexIVFFlat, faiss.IndexRefineFlat)


def lookup(index: faiss.Index) -> Lookup:
    """A way to get vectors back from an index by their ids."""
    if isinstance(index, faiss.IndexIDMap):
        inner, known = (
            lookup(faiss.downcast_index(index.index)),
            faiss.vector_to_array(index.id_map),
        )
        order = np.argsort(known)

        def by_id(ids: NDArray[np.int64]) -> NDArray[np.float32]:
            positions = order[np.searchsorted(known, ids, sorter=order) % len(known)]
            if (known[positions] != ids).any():
                raise RuntimeError("the index lacks some of the file's ids")
            return inner(positions)

        return by_id
    if not isinstance(index, WHOLE_VECTORS):
        print("this index may keep only approximate vectors; import the originals if you have them")
    if (lists := faiss.try_extract_index_ivf(index)) is not None:
        lists.set_direct_map_type(faiss.DirectMap.Hashtable)  # type: ignore[attr-defined]
    return lambda ids: np.asarray(index.reconstruct_batch(ids))


def batches(
    file: pq.ParquetFile, vectors: Lookup, id_column: str | None, schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    """The file's rows, each with its vector, a piece at a time."""
    done = 0
    for batch in file.iter_batches():
        ids = batch[id_column] if id_column else range(done, done + len(batch))
        matrix = vectors(np.asarray(ids, np.int64))
        column = pa.FixedSizeListArray.from_arrays(matrix.reshape(-1), matrix.shape[1])
        yield pa.record_batch([*batch.columns, column], schema=schema)
        done += len(batch)


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name in ("index", "parquet", "database", "table"):
        cli.add_argument(name)
    cli.add_argument("--id", metavar="COLUMN", help="the column with the index's ids")
    args = cli.parse_args()

    index, file = faiss.read_index(args.index), pq.ParquetFile(args.parquet)
    if index.ntotal != file.metadata.num_rows:
        sys.exit(
            f"the index has {index.ntotal:,} vectors, and the file {file.metadata.num_rows:,} rows"
        )
    if isinstance(index, faiss.IndexIDMap) and not args.id:
        sys.exit("the index has ids of its own; name their column with --id")
    schema = file.schema_arrow.append(pa.field("embedding", pa.list_(pa.float32(), index.d)))
    rows = pa.RecordBatchReader.from_batches(schema, batches(file, lookup(index), args.id, schema))
    try:
        done = landql.connect(args.database).insert(args.table, rows, embedding="embedding")
    except landql.Error as error:
        sys.exit(str(error))
    print(*done.notes, f"imported {done.imported:,} rows, and skipped {done.skipped:,}", sep="\n")
    print("LandQL ranks by cosine, which is FAISS's order if the vectors have unit length")


if __name__ == "__main__":
    main()
