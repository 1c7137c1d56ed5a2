"""What every domain shares: a choice of columns, a population with siblings, names and streets."""

from abc import ABC, abstractmethod
from random import Random
from typing import Any, ClassVar

from benchmarks.generators.sources import Source
from benchmarks.generators.vocabulary import (
    FUNCTION_WORDS,
    NICKNAMES,
    STREET_TYPES,
    Language,
    Lexicon,
    fill,
    log_uniform,
    skewed,
    words,
)

Entity = dict[str, Any]

ADDRESS_COLUMNS = """
    address=text=addr=address_line house=digits=number=street_no street=text=road=street_name
    city=name=town=locality postcode=code=zip=postal_code region=plain=state=county
    phone=digits=tel=telephone"""


class Domain(ABC):
    """One job's world: its vocabulary and columns, and how its entities are made and written."""

    WEIGHT: ClassVar[int]
    """How often jobs are in this domain, relative to the others."""
    COLUMNS: ClassVar[str]
    """Each as `name=kind=other_name=...`, where the kind is a key of `CORRUPTIONS`."""
    CORES: ClassVar[dict[str, str]]
    """Sets of columns that are enough to do the job, with the facts that each set shows."""
    EXTRAS: ClassVar[str] = ""
    SPLITS: ClassVar[dict[str, str]] = {}
    """Columns that a table may hold in parts."""

    def __init__(self, rng: Random, count: int) -> None:
        self.rng, self.count = rng, count
        self.language = Language(rng)
        entries = (entry.split("=") for entry in self.COLUMNS.split())
        self.specifications = {key: rest for key, *rest in entries}
        core, facts = rng.choice(list(self.CORES.items()))
        self.core, self.facts = core.split(), facts.split()
        spare = [key for key in self.EXTRAS.split() if key not in self.core]
        richness = rng.choice((0, 0.25, 0.5, 0.8))
        self.columns = (self.core + [key for key in spare if rng.random() < richness])[:9]
        self.unused = [key for key in spare if key not in self.columns]
        self.split = {key: rng.random() < 0.55 for key in self.SPLITS}
        self.row_column_seed = rng.random()
        known_names = rng.sample(list(NICKNAMES), rng.choice((0, len(NICKNAMES))))
        self.first_name = self.lexicon(log_uniform(rng, 300, 4000), known_names, offset=10)
        self.surname = self.lexicon(log_uniform(rng, 1500, 50_000), offset=25)
        self.proper_noun = self.lexicon(count * log_uniform(rng, 3, 30) + 300, offset=40)
        self.noun = self.lexicon(log_uniform(rng, 1000, 20_000))
        self.city = self.lexicon(log_uniform(rng, 4, 1500), offset=1.5)
        self.street = self.lexicon(count * log_uniform(rng, 0.1, 3) + 15, offset=10)
        self.postcode_pattern = rng.choice(("###|##", "@@#| #@@", "##|##", "@#@| #@#"))
        self.cities: dict[str, Entity] = {}
        self.prepare()

    @abstractmethod
    def prepare(self) -> None:
        """Draw what all of this job's entities have in common."""

    @abstractmethod
    def entity(self) -> Entity: ...

    @abstractmethod
    def sibling(self, entity: Entity) -> Entity:
        """A different entity that is easily mistaken for this one."""

    @abstractmethod
    def describe(self, entity: Entity, source: Source) -> dict[str, str]:
        """Every column as the source would word it, before errors of typing."""

    def sibling_rate(self) -> float:
        rng = self.rng
        return rng.choices((0, log_uniform(rng, 0.02, 0.2), rng.uniform(0.2, 0.65)), (8, 46, 46))[0]

    def population(self, count: int) -> list[Entity]:
        """Entities that all differ in something that the job's columns show."""
        rng = self.rng
        sibling_rate = self.sibling_rate()
        entities: list[Entity] = []
        seen = set()
        while len(entities) < count:
            related = entities and rng.random() < sibling_rate
            entity = self.sibling(rng.choice(entities)) if related else self.entity()
            identity = tuple(entity[fact] for fact in self.facts)
            if identity not in seen:
                seen.add(identity)
                entities.append(entity)
        rng.shuffle(entities)
        return entities

    def table_columns(self) -> list[tuple[str, str, float]]:
        """One table's columns: the name, the kind, and how well the job can do without a cell."""
        rng = self.rng
        own = [key for key in self.unused if rng.random() < 0.08][:1]
        core_spare = min(0.6, 0.12 * (len(self.columns) - len(self.core)))
        columns = []
        for key in self.columns + own:
            split = key in self.split and self.split[key] != (rng.random() < 0.12)
            spare = core_spare if key in self.core else 1.0
            if key == self.core[0]:
                spare *= 0.4 * split
            for part in self.SPLITS[key].split() if split else [key]:
                columns.append((part, self.specifications[part][0], spare))
        return columns

    def row_columns(self, options: list[str], room: int) -> list[str]:
        """Some of the options, which are more often than not the same for both tables."""
        rng = Random(self.row_column_seed) if self.rng.random() < 0.7 else self.rng
        return rng.sample(options, min(room, rng.choice((0, 0, 0, 0, 0, 1, 1, 2, 3))))

    def other_names(self, key: str) -> list[str]:
        return [key, key.title(), *self.specifications[key][1:]]

    def lexicon(self, size: float, known: list[str] | None = None, offset: float = 4) -> Lexicon:
        return Lexicon(self.rng, self.language.word, size, known or (), offset)

    def phrase(self, length: int) -> str:
        """`length` nouns with a few function words between them."""
        parts = [self.noun()]
        for _ in range(length - 1):
            if self.rng.random() < 0.3:
                parts.append(skewed(self.rng, FUNCTION_WORDS))
            parts.append(self.noun())
        return " ".join(parts)

    def full_name(self) -> str:
        return f"{self.first_name()} {self.surname()}"

    def location(self, city: str | None = None) -> Entity:
        """An address whose postcode, telephone and coordinates fit its city."""
        rng = self.rng
        city = city or self.city()
        district, unit = self.postcode_pattern.split("|")
        if city not in self.cities:
            self.cities[city] = {
                "district": fill(rng, district),
                "area": str(rng.randint(201, 989)),
                "region": skewed(rng, words("NA KL TR WS OM PE DV SU BR EL")),
                "centre": (rng.uniform(35, 52), rng.uniform(-100, 20)),
            }
        known = self.cities[city]
        compass = rng.choice(("North ", "South ", "East ", "West ")) if rng.random() < 0.12 else ""
        return {
            "house": str(int(log_uniform(rng, 1, 3000))),
            "street": f"{compass}{self.street()} {skewed(rng, STREET_TYPES)}",
            "flat": f" Apartment {rng.randint(1, 40)}" if rng.random() < 0.12 else "",
            "city": city,
            "region": known["region"],
            "postcode": known["district"] + fill(rng, unit),
            "phone": known["area"] + str(rng.randrange(2_000_000, 10_000_000)),
            "latitude": known["centre"][0] + rng.gauss(0, 0.03),
            "longitude": known["centre"][1] + rng.gauss(0, 0.04),
        }

    def address_cells(self, place: Entity, source: Source) -> dict[str, str]:
        street = place["street"] + ("" if source.sometimes("omits flat", 0.8) else place["flat"])
        layout = source.habit("address", ("{0} {1}",) * 4 + ("{1} {0}", "{0} {1}, {2} {3}"))
        postcode = place["postcode"]
        return {
            "address": layout.format(place["house"], street, place["city"], postcode),
            "house": place["house"],
            "street": street,
            "city": place["city"],
            "region": place["region"],
            "postcode": postcode.replace(" ", source.usually("postcode gap", (" ", " ", ""))),
            "phone": source.phone(place["phone"]),
        }
