import re
from pathlib import Path

import numpy as np
import pandas as pd


def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    lon, lat = rng.uniform([-118, 42], [-114, 45], (200, 2)).T
    frame = pd.DataFrame({"plot": range(200), "lon": lon, "lat": lat, "year": 2023})
    names = {"frame": frame, "embeddings": rng.normal(size=(200, 64))}
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    exec("".join(re.findall("```python\n(.*?)```", page, re.DOTALL)), names)  # noqa: S102
    assert len(names["rows"]) == 10 and names["rowids"].shape == (5, 10)
    assert len(names["db"].sql("SELECT * FROM plots WHERE soil IS NOT NULL")) == 2
