"""Companies and institutions with their subsidiaries, and places with their chains."""

from typing import ClassVar

from benchmarks.generators.corruptions import without_accents
from benchmarks.generators.domains.base import ADDRESS_COLUMNS, Domain, Entity
from benchmarks.generators.sources import Source
from benchmarks.generators.vocabulary import log_uniform, near_miss, skewed, words

TRADES = words("""
    Services Technologies Construction Foods Energy Logistics Bank Insurance Motors Media Steel
    Pharmaceuticals Management Properties Consulting Textiles Mining Airlines Systems Capital""")
INSTITUTIONS = words("""
    University Community_Center Hospital Association Institute Foundation Primary_School Library
    High_School Council Museum Youth_Services Housing_Association Medical_Center Arts_Society""")
LEGAL_FORMS = words("Limited Incorporated LLC Corporation Company GmbH S.A. PLC")
DIVISIONS = words("International North South Europe Asia Finance Retail Research II Trust Labs")
VENUES = words("Restaurant Cafe Grill Bar Pizzeria Bakery Hotel Kitchen Market Pharmacy Diner Gym")
CUISINES = words("American Italian Chinese Mexican French Seafood Indian Thai Vegan Steakhouse")


class Organisations(Domain):
    WEIGHT = 13
    COLUMNS = f"""{ADDRESS_COLUMNS}
        name=text=company=organisation website=code=url=homepage category=name=industry=type
        founded=plain=since employees=plain=staff contact=name=director about=text=description
        latitude=plain=lat longitude=plain=lon=lng position=plain=coordinates rating=plain=stars"""
    CORES: ClassVar = {
        "name": "name",
        "name city": "name city",
        "name address": "name house street",
        "name address city postcode": "name house street",
        "name website": "name",
        "name region category": "name",
    }
    EXTRAS = "address city postcode region phone website category founded employees contact about"
    SPLITS: ClassVar = {"address": "house street", "position": "latitude longitude"}

    def prepare(self) -> None:
        self.institution_rate = self.rng.choice((0, 0, 0.3, 1))

    def _name(self) -> tuple[str, str, str]:
        """The name, its legal form and its category."""
        rng = self.rng
        own = self.proper_noun()
        forms: tuple[str, ...]
        if rng.random() < self.institution_rate:
            kind = skewed(rng, INSTITUTIONS)
            forms = ("{0} {1}", "{1} of {0}", "Saint {0} {1}", "{2} {0} {1}", "{0} {1} for {3}")
            name = rng.choice(forms).format(own, kind, self.city(), self.phrase(2))
            return name, rng.choice(("", "", "Incorporated")), kind
        kind = skewed(rng, TRADES)
        forms = ("{0} {1}", "{0} {1}", "{0} {2} {1}", "{0} and {2}", "{0}", "{0} Brothers {1}")
        return rng.choice(forms).format(own, kind, self.surname()), skewed(rng, LEGAL_FORMS), kind

    def entity(self) -> Entity:
        rng = self.rng
        name, form, category = self._name()
        host = "".join(filter(str.isalpha, without_accents(name))).lower()[:20]
        return self.location() | {
            "name": name,
            "form": form,
            "category": category,
            "website": host + skewed(rng, (".com", ".org", ".net", ".co")),
            "founded": 2024 - int(log_uniform(rng, 2, 150)),
            "employees": log_uniform(rng, 3, 50_000),
            "rating": rng.uniform(2.5, 4.7),
            "contact": self.full_name(),
            "about": self.phrase(rng.randint(5, 14)).lower() if "about" in self.EXTRAS else "",
        }

    def sibling(self, entity: Entity) -> Entity:
        rng = self.rng
        other, kind = self.entity(), rng.random()
        head, _, tail = entity["name"].partition(" ")
        if kind < 0.3 and len(self.facts) > 1:
            return other | {key: entity[key] for key in ("name", "form", "category", "website")}
        if kind < 0.5:
            return other | {"name": f"{entity['name']} {rng.choice(DIVISIONS)}"}
        if kind < 0.75:
            return other | {"name": f"{head} {other['category']}"}
        if kind < 0.8 and len(self.columns) > 2:
            return other | {"name": f"{near_miss(rng, head)} {tail}".strip()}
        return other | self._next_door(entity)

    def _next_door(self, entity: Entity) -> Entity:
        place = self.location(entity["city"]) | {key: entity[key] for key in ("street", "postcode")}
        place["house"] = str(int(entity["house"]) + self.rng.choice((0, 0, 2, 4, 10)))
        for key in ("latitude", "longitude"):
            place[key] = entity[key] + self.rng.gauss(0, 0.0004)
        return place

    def _spell_name(self, entity: Entity, source: Source) -> str:
        name, form = entity["name"], entity["form"]
        acronym = "".join(word[0] for word in name.split() if word[0].isupper())
        if len(acronym) > 2 and source.sometimes("acronym", 0.3):
            alone = len(self.columns) > 2 and self.rng.random() < 0.5
            return acronym if alone else f"{name} ({acronym})"
        if source.sometimes("other form", 0.2):
            form = self.rng.choice(("Group", "Holdings", "Company"))
        if not source.usually("legal form", (True, True, False)) or source.sometimes("bare", 0.5):
            form = ""
        article = "The " if source.sometimes("article", 0.15) else ""
        return f"{article}{name}{source.usually('comma', (' ', ' ', ', '))}{form}".strip(", ")

    def describe(self, entity: Entity, source: Source) -> dict[str, str]:
        rng = self.rng
        place = entity
        if len(self.facts) == 1 and source.sometimes("moves", 0.3):
            place = self.location(entity["city"])
        cells = self.address_cells(place, source)
        if source.sometimes("other line", 0.3):
            cells["phone"] = source.phone(f"{entity['phone'][:6]}{rng.randrange(10_000):04}")
        places, error = source.habit("precision", (3, 4, 5, 6)), 0.0005 * source.noise
        position = [
            f"{rng.gauss(place[key], error):.{places}f}" for key in ("latitude", "longitude")
        ]
        retyped = source.sometimes("other category", 0.5)
        return cells | {
            "name": self._spell_name(entity, source),
            "website": source.web_address(entity["website"]),
            "category": self._name()[2] if retyped else entity["category"],
            "founded": str(entity["founded"] + source.sometimes("other year", 0.2)),
            "employees": str(
                round(entity["employees"] * rng.lognormvariate(0, 0.3 * source.noise))
            ),
            "rating": f"{entity['rating'] + rng.uniform(-0.3, 0.3):.1f}",
            "contact": self.full_name() if source.sometimes("contact", 0.6) else entity["contact"],
            "about": " ".join(word for word in entity["about"].split() if rng.random() < 0.8),
            "latitude": position[0],
            "longitude": position[1],
            "position": ", ".join(position),
        }


class Places(Organisations):
    WEIGHT = 9
    CORES: ClassVar = {
        "name address": "name house street",
        "name address city": "name house street",
        "name address city phone category": "name house street",
        "name position": "name latitude",
        "name phone postcode": "name phone",
    }
    EXTRAS = "address city postcode region phone category position website rating"

    def _name(self) -> tuple[str, str, str]:
        rng = self.rng
        forms = ("{0}", "{0}'s", "{0} {1}", "{2} {0}", "{0} and {1}", "{0} {2}", "{1} House")
        cuisine = skewed(rng, CUISINES)
        name = rng.choice(forms).format(self.proper_noun(), self.noun(), cuisine)
        return name, skewed(rng, VENUES), cuisine

    def sibling(self, entity: Entity) -> Entity:
        other = self.entity()
        if self.rng.random() < 0.35:
            return other | self._next_door(entity)
        brand = {key: entity[key] for key in ("name", "form", "category", "website")}
        return other | self.location(self.rng.choice((entity["city"], None))) | brand

    def _spell_name(self, entity: Entity, source: Source) -> str:
        name = entity["name"]
        if not source.sometimes("omits venue", 0.7):
            name += " " + entity["form"]
        if source.sometimes("names the branch", 0.4):
            name += source.habit("branch", (" - {}", " ({})", " {}")).format(entity["city"])
        return name
