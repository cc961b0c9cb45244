"""LandQL: an embedded retrieval database for satellite embeddings.

db = landql.connect("conus.lql")
db.execute("IMPORT 'conus_*.parquet' INTO conus")
rowids, similarities = db.table("conus").search(vectors, k=10, where="year = 2023")
"""

from landql._landql import Database, Error, Table, connect

__all__ = ["Database", "Error", "Table", "connect"]
