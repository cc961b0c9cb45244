#!/usr/bin/env bash
# The analysis of "Predicted and Measured": does the embedding know a place's heat, or only its
# latitude and altitude? It runs on any table with coordinates, for any variable. Give '' for a
# table without altitude. The box, 'west, south, east, north', is a region to hold out of every fit.
# FORMAT=csv gives CSV.
set -euo pipefail
[ $# -ge 3 ] || { echo "usage: $0 DB TABLE VARIABLE [ALTITUDE [BOX]]" >&2; exit 2; }
name() { printf '"%s"' "${1//\"/\"\"}"; }
table=$(name "$2") heat=$(name "$3") both="lat${4:+, $(name "${4-}")}"
[[ ${5-} =~ ^[-+0-9.,\ ]*$ ]] || { echo "the box is four numbers with commas" >&2; exit 2; }
fit="$heat FROM $table ${5:+HOLD OUT BOX($5)} OPTIONS (buffer_km = 96)"
components="PC1, PC2, PC3 WITH $heat FROM $table USING pearson OPTIONS (intervals = true)"

landql "$1" --format "${FORMAT:-table}" <<END
-- Single components follow heat, but how much of that is latitude?
CORRELATE $components;
CORRELATE $components CONTROLLING FOR lat;
CORRELATE DIMENSIONS WITH $heat FROM $table USING pearson LIMIT 5;
CORRELATE DIMENSIONS WITH $heat FROM $table USING pearson CONTROLLING FOR $both LIMIT 5;

-- All the axes together, in blocks that no training row comes near: as they are, without
-- latitude, and without altitude too.
VALIDATE $fit;
VALIDATE $fit CONTROLLING FOR lat;
VALIDATE $fit CONTROLLING FOR $both;

-- Where it is furthest off.
SELECT lon, lat, measured, predicted, low, high, applicable FROM (PREDICT $fit)
  ORDER BY abs(predicted - measured) DESC LIMIT 10;
END
