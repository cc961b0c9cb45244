"""Inland towns of the US, for the cases that name a place. A table must cover them."""

TOWNS = [
    f"{town}, {state}"
    for state, towns in {
        "AR": ["Little Rock", "Fayetteville", "Jonesboro", "Fort Smith"],
        "CO": ["Denver", "Pueblo", "Boulder", "Greeley", "Durango", "Grand Junction"],
        "IA": ["Des Moines", "Ames", "Waterloo", "Dubuque", "Sioux City"],
        "IL": ["Peoria", "Springfield", "Urbana", "Rockford", "Carbondale"],
        "IN": ["Indianapolis", "Muncie", "Evansville", "Terre Haute"],
        "KS": ["Wichita", "Topeka", "Salina", "Hays", "Dodge City"],
        "KY": ["Louisville", "Lexington", "Paducah", "Bowling Green"],
        "MO": ["Columbia", "Joplin", "Rolla", "Kansas City"],
        "NE": ["Omaha", "Lincoln", "Kearney", "North Platte", "Scottsbluff"],
        "NM": ["Albuquerque", "Santa Fe", "Roswell", "Clovis"],
        "OK": ["Tulsa", "Norman", "Enid", "Lawton", "Stillwater"],
        "TN": ["Nashville", "Memphis", "Knoxville", "Chattanooga"],
        "TX": ["Amarillo", "Lubbock", "Abilene", "Dallas", "Waco"],
    }.items()
    for town in towns
]
