"""KML and KMZ, as GDAL writes them and in the manner of Google Earth and ArcGIS."""

import zipfile

import pytest
import shapely
from labels import Importer, assert_same, fields, values

SQUARE = "<LinearRing><coordinates>0,0,5 4,0,5 4,4,5 0,4,5 0,0,5</coordinates></LinearRing>"
HOLE = "<LinearRing><coordinates>\n\t1, 1\n\t2, 1\n\t2, 2\n</coordinates></LinearRing>"
POLYGON = f"<Polygon><outerBoundaryIs>{SQUARE}</outerBoundaryIs></Polygon>"
POINT = "<Point><coordinates>1,2</coordinates></Point>"

SURVEY = f"""<?xml version="1.0" encoding="UTF-8"?>
<kml xmlns="http://earth.google.com/kml/2.1">
<Document xsi:schemaLocation="undeclared">
  <Schema id="s">
    <SimpleField name="code" type="string"/><SimpleField name="wet" type="bool"/>
  </Schema>
  <Folder><name>2024</name>
    <Folder><name>maïs</name>
      <Placemark>
        <name>12</name><description><![CDATA[<b>dry</b> & flat]]></description>
        <TimeStamp><when>2024-05-01</when></TimeStamp>
        <ExtendedData>
          <Data name="yield"><displayName>Yield</displayName><value>7</value></Data>
          <Data name="name"><value><![CDATA[A & B]]></value></Data>
          <SchemaData schemaUrl="#s">
            <SimpleData name="code">33009</SimpleData><SimpleData name="wet">1</SimpleData>
          </SchemaData>
        </ExtendedData>
        <Polygon>
          <outerBoundaryIs>{SQUARE}</outerBoundaryIs><innerBoundaryIs>{HOLE}</innerBoundaryIs>
        </Polygon>
      </Placemark>
    </Folder>
    <Placemark>
      <ExtendedData><Data name="yield"><value>2.5</value></Data></ExtendedData>
      <MultiGeometry>{POINT}<MultiGeometry>{POLYGON}</MultiGeometry></MultiGeometry>
    </Placemark>
  </Folder>
  <Placemark><name>nowhere</name></Placemark>
</Document></kml>"""


@pytest.fixture
def files(tmp_path):
    return Importer(tmp_path)


@pytest.mark.parametrize("driver", ["KML", "LIBKML"])
def test_what_gdal_writes(files, driver):
    # GDAL declares integers of 64 bits to be strings.
    fields().astype({"class": "int32"}).to_file(files.folder / "fields.kml", driver=driver)
    found = files.read("fields.kml")
    assert_same(found, fields().to_crs(4326), metres=1e-3)
    assert list(found.folder) == ["fields"] * 3


@pytest.mark.parametrize("name", ["survey.kml", "survey.kmz", "latin.kml", "wide.kml"])
def test_folders_and_extended_data(files, name):
    (files.folder / "survey.kml").write_text(SURVEY, "utf-8-sig")
    (files.folder / "latin.kml").write_text(SURVEY.replace("UTF-8", "ISO-8859-1"), "latin-1")
    (files.folder / "wide.kml").write_text(SURVEY.replace("UTF-8", "UTF-16"), "utf-16")
    with zipfile.ZipFile(files.folder / "survey.kmz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("doc.kml", "<kml><NetworkLink><Link/></NetworkLink></kml>")
        archive.writestr("layers/survey.kml", SURVEY)
        archive.writestr("files/icon.png", "")

    found = files.read(name)
    assert {column: values(found[column]) for column in found.columns[:-3]} == {
        "name": ["12", None, "nowhere"],
        "description": ["<b>dry</b> & flat", None, None],
        "timestamp": ["2024-05-01", None, None],
        "folder": ["maïs", "2024", None],
        "folder_path": ["2024/maïs", None, None],
        "yield": [7, 2.5, None],
        "name_1": ["A & B", None, None],
        "code": ["33009", None, None],
        "wet": [True, None, None],
    }
    holed, collection, missing = found.geometry
    assert holed.equals(shapely.box(0, 0, 4, 4) - shapely.Polygon([(1, 1), (2, 1), (2, 2)]))
    assert [part.geom_type for part in collection.geoms] == ["Point", "Polygon"]
    assert missing is None and (found.lon[1], found.lat[1]) == (2, 2)


def test_a_layer_is_a_folder(files):
    (files.folder / "survey.kml").write_text(SURVEY, "utf-8")
    assert len(files.read("survey.kml", "layer = 2024")) == 2
    assert len(files.read("survey.kml", "layer = 'maïs'")) == 1
    files.fails("survey.kml", "no folder rye", "2024 or maïs", options="layer = 'rye'")


def test_a_file_that_google_earth_saved_in_a_folder_is_a_folder(files):
    opened = f"<Document><name>rye</name><Placemark>{POINT}</Placemark></Document>"
    (files.folder / "a.kml").write_text(f"<kml><Folder><name>farm</name>{opened}</Folder></kml>")
    assert list(files.read("a.kml").folder_path) == ["farm/rye"]


def test_faults(files):
    broken = "<Placemark><Point><coordinates>1;2</coordinates></Point></Placemark>"
    deep = "<MultiGeometry>" * 20_000 + POINT + "</MultiGeometry>" * 20_000
    (files.folder / "a.kml").write_text(f"<kml>{broken}<Placemark>{deep}</Placemark></kml>")
    files.fails("a.kml", "feature 1", "'1;2'")
    assert list(files.read("a.kml", "on_error = 'skip'").lat) == [2]

    for text, cause in [
        (b"<kml><NetworkLink/></kml>", "only links"),
        (b"<html></html>", "not KML"),
        (b"<kml><Placemark>", "ends too soon"),
        (b"<kml><Placemark><name>bl\xe9</name></Placemark></kml>", "OPTIONS (encoding"),
        (b'<!DOCTYPE kml [<!ENTITY a "b">]><kml>&a;</kml>', "cannot be read as KML"),
    ]:
        (files.folder / "b.kml").write_bytes(text)
        files.fails("b.kml", cause)
