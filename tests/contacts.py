"""A contact list with relatives, and with people who have moved."""

from random import Random

import polars as pl

SYLLABLES = "al an ber bro car dan del en far gor hal is jen kel lan mar nor ol per ros tan ul"
HOME = ("last", "street", "city", "zip")


def contacts(count=1500):
    """Each row is an `original`, or its `copy`, the same person `moved`, or a `relative`."""
    draw = Random(0)

    def words(how_many, size):
        return ["".join(draw.choices(SYLLABLES.split(), k=size)) for _ in range(how_many)]

    given, family, cities, streets = words(300, 2), words(2000, 3), words(200, 3), words(900, 3)

    def person():
        first, last, city = draw.choice(given), draw.choice(family), draw.randrange(len(cities))
        return {
            "first": first,
            "last": last,
            "email": f"{first}.{last}{draw.randrange(99)}@mail.example",
            "phone": "-".join(str(draw.randrange(200, 999)) for _ in range(3)),
            "street": f"{draw.randrange(1, 500)} {draw.choice(streets)} road",
            "city": cities[city],
            "zip": str(10_000 + 37 * city),
            "born": f"{draw.randint(1940, 2005)}-0{draw.randint(1, 9)}-{draw.randint(10, 28)}",
        }

    rows = []
    for at in range(count):
        one, other = person(), person()
        variants = {
            "copy": one | {"street": one["street"].replace("road", "rd")},
            "moved": one | {key: other[key] for key in HOME[1:]},
            "relative": other | {key: one[key] for key in HOME},
        }
        rows.append(one | {"id": f"original{at}", "role": "original", "of": at})
        for role in draw.choices([*variants, None], (15, 3, 5, 77)):
            if role:
                rows.append(variants[role] | {"id": f"{role}{at}", "role": role, "of": at})
    for row in rows:
        row |= {key: None for key in ("email", "phone", "born") if draw.random() < 0.2}
    return pl.DataFrame(rows)


TABLE = contacts()
FEATURES = TABLE.drop("role", "of")
