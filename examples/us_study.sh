#!/usr/bin/env bash
# The analysis of Rahman (2026), "Physically Interpretable AlphaEarth Foundation Model Embeddings
# Enable LLM-Based Land Surface Intelligence", on any table with coordinates and some variables.
# It stores the table's dictionary, as ANALYZE does. The models are validated on a sample of ROWS.
# SIZE=paper takes the study's own forest and transformer, which want a GPU. FORMAT=csv gives CSV.
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: $0 DB TABLE [ROWS]" >&2; exit 2; }
table=\"${2//\"/\"\"}\"
rows=$(printf %d "${3:-10000}")
size=\'${SIZE:-small}\'

landql "$1" --format "${FORMAT:-table}" <<END
-- Spearman, forest and transformer, for every axis and variable.
ANALYZE $table OPTIONS (size = $size);
SHOW IMPORTANCE $table LIMIT 15;
SHOW DICTIONARY $table;

-- Do the three methods agree, and which axes does the transformer read together?
SHOW AGREEMENT $table;
SHOW ATTENTION $table ORDER BY weight DESC LIMIT 10;

-- Does it hold in regions that a model has not seen?
VALIDATE VARIABLES FROM $table USING ridge;
VALIDATE VARIABLES FROM $table USING forest OPTIONS (sample = $rows);
VALIDATE VARIABLES FROM $table USING transformer OPTIONS (sample = $rows, size = $size);

-- Does it hold from year to year?
SELECT avg(stability) AS mean, min(stability) AS least, sum((stability > 0.95)::int) AS above_095
  FROM (SHOW DICTIONARY $table);
SELECT year, other_year, avg(r) AS r FROM (SHOW STABILITY $table)
  GROUP BY year, other_year ORDER BY year, other_year;
END
