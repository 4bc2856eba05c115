#!/usr/bin/env python3
"""Rewrites places.tsv and LICENSE from the installed `airportsdata` package (pip install airportsdata)."""

from importlib.metadata import distribution
from pathlib import Path
from statistics import fmean

import airportsdata

here = Path(__file__).parent
package = distribution("airportsdata")
places = airportsdata.load("IATA")

# A city with several airports has a code of its own, such as LON. It lies at their centre.
for code, city in airportsdata.load_iata_macs().items():
    airports = list(city["airports"].values())
    centre = {axis: fmean(airport[axis] for airport in airports) for axis in ("lat", "lon")}
    places.setdefault(code, {**airports[0], **centre, "city": city["name"]})

with open(here / "places.tsv", "w", encoding="utf-8", newline="\n") as table:
    print(f"# From airportsdata {package.version} by regenerate.py; see LICENSE.", file=table)
    for code, place in sorted(places.items()):
        lat, lon = (f"{place[axis]:.3f}" for axis in ("lat", "lon"))
        print(code, lat, lon, place["country"], place["tz"], place["city"] or place["name"], sep="\t", file=table)

(here / "LICENSE").write_text(package.read_text("licenses/LICENSE"), encoding="utf-8")
