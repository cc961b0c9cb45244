"""LandQL: an embedded retrieval database for satellite embeddings.

db = landql.connect("conus.lql")
db.sql("IMPORT 'conus_*.parquet' INTO conus")
db.sql("SELECT * FROM conus SIMILAR TO PLACE ?", ["Hanover, NH"]).to_pandas()
rowids, similarities = db.table("conus").search(vectors, k=10, where="year = 2023")
"""

import os

from landql import _landql
from landql._database import Database, Inserted, connect
from landql._display import Picture
from landql._errors import Error
from landql._explorer import Explorer
from landql._landql import Table
from landql._rows import Rows

__all__ = ["Database", "Error", "Explorer", "Inserted", "Picture", "Rows", "Table", "connect"]
__version__ = _landql.VERSION

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_landql.note_fork)
