"""The systems under test. Each is imported only in the process that runs it."""

from importlib import import_module

from ..system import System

SYSTEMS = {
    "landql-ivf": "landql.Ivf",
    "landql-hnsw": "landql.Hnsw",
    "faiss-hnsw": "faiss_hnsw.Hnsw",
    "faiss-ivf-flat": "faiss_ivf.IvfFlat",
    "faiss-fast-scan": "faiss_ivf.IvfFastScan",
    "faiss-sq8": "faiss_ivf.IvfSq8",
    "faiss-flat": "faiss_flat.Flat",
    "scann": "scann_tree.Scann",
    "usearch": "usearch_hnsw.Usearch",
    "rabitqlib": "symphony_qg.SymphonyQg",
    "lancedb": "lance.Lance",
}


def create(key: str) -> System:
    module, name = SYSTEMS[key].split(".")
    system: System = getattr(import_module(f".{module}", __name__), name)()
    return system
