"""Films, songs and books, with sequels, remakes, live versions and new editions."""

from typing import ClassVar

from benchmarks.generators.domains.base import Domain, Entity
from benchmarks.generators.sources import Source
from benchmarks.generators.vocabulary import Lexicon, log_uniform, skewed, words

VERSIONS = {
    "film": words("II III IV 2 Returns Part_II Season_2 Origins"),
    "song": words("(Live) (Remix) (Acoustic) (Instrumental) (Demo) Part_II (Reprise)"),
    "book": words("Volume_2 Volume_3 (2nd_Edition) (3rd_Edition) Workbook Study_Guide"),
}
# Unlike a version, one of these does not make it another work.
LABELS = {
    "film": words("[DVD] (film) [Blu-ray] (Widescreen)"),
    "song": words("[Explicit] (Album_Version) [Clean] -_Single"),
    "book": words("(Paperback) :_A_Novel [Hardcover] (English)"),
}
GENRES = words("Drama Comedy Pop Rock Romance Crime History Folk Fantasy Jazz Horror Children")


class Works(Domain):
    WEIGHT = 11
    COLUMNS = """
        title=text=name creator=name=artist=author=director year=plain=released
        collection=text=album=series length=plain=duration genre=plain=style
        publisher=name=label=studio number=plain=track cast=name=credits language=plain=lang"""
    CORES: ClassVar = {
        "title creator": "title creator",
        "title year": "title year",
        "title creator year": "title creator",
        "title creator collection length": "title creator",
        "title cast year": "title year",
    }
    EXTRAS = "creator year collection length genre publisher number cast language"

    def prepare(self) -> None:
        rng = self.rng
        self.medium = rng.choice(list(VERSIONS))
        self.creator = Lexicon(
            rng, self._creator, self.count * log_uniform(rng, 0.1, 3) + 9, (), 20
        )
        self.publisher = self.lexicon(60)

    def _creator(self) -> str:
        band = self.medium == "song" and self.rng.random() < 0.5
        return f"The {self.proper_noun()}s" if band else self.full_name()

    def entity(self) -> Entity:
        rng = self.rng
        forms = ("{0}", "{1} {0}", "The {1}", "{0} of {1}", "The {0} {1}", "{1}: {0}")
        return {
            "title": rng.choice(forms).format(self.phrase(rng.randint(1, 3)), self.proper_noun()),
            "creator": self.creator(),
            "year": 2025 - int(log_uniform(rng, 3, 80)),
            "collection": self.phrase(rng.randint(1, 3)),
            "length": rng.randint(80, 180 if self.medium == "film" else 480),
            "genre": skewed(rng, GENRES),
            "publisher": self.publisher(),
            "number": rng.randint(1, 15),
            "cast": [self.full_name() for _ in range(3)],
            "language": skewed(rng, words("English English English French German Spanish")),
        }

    def sibling(self, entity: Entity) -> Entity:
        rng = self.rng
        other, kind = self.entity(), rng.random()
        if kind < 0.2:
            return other | {"title": entity["title"], "year": entity["year"] - rng.randint(4, 30)}
        work = entity | {key: other[key] for key in ("length", "number")}
        if kind < 0.6:
            return work | {"title": other["title"]}
        title = entity.get("original", entity["title"])
        return work | {
            "original": title,
            "title": f"{title} {rng.choice(VERSIONS[self.medium])}",
            "year": entity["year"] + rng.randint(0, 4),
            "collection": rng.choice((entity, other))["collection"],
        }

    def describe(self, entity: Entity, source: Source) -> dict[str, str]:
        rng = self.rng
        title, creator = entity["title"], entity["creator"]
        if title.startswith("The "):
            title = source.usually("article", ("The {}", "The {}", "{}, The", "{}")).format(
                title[4:]
            )
        if source.sometimes("labels", 0.5):
            title += " " + rng.choice(LABELS[self.medium])
        layouts = ("{0}",) * 9 + ("{0} ({1})", "{2:02} - {0}", "{3} - {0}")
        title = source.habit("title", layouts).format(
            title, entity["year"], entity["number"], creator
        )
        first, _, last = creator.partition(" ")
        creator = source.person(first, "", last, ("{first} {last}",) * 3 + ("{last}, {first}",))
        if source.sometimes("credits a guest", 0.2):
            creator += f" and {entity['cast'][0]}"
        length = entity["length"] + source.sometimes("other length", 0.9) * rng.randint(-3, 3)
        lengths = ("{0}", "{1}:{2:02}", "{0}000") if self.medium == "song" else ("{0}",)
        return {
            "title": title,
            "creator": creator,
            "year": str(entity["year"] + source.sometimes("other year", 0.15)),
            "collection": entity["collection"] + " (Deluxe)" * source.sometimes("deluxe", 0.2),
            "length": source.habit("length", lengths).format(length, *divmod(length, 60)),
            "genre": skewed(rng, GENRES) if source.sometimes("genre", 0.7) else entity["genre"],
            "publisher": entity["publisher"],
            "number": str(entity["number"]),
            "cast": ", ".join(rng.sample(entity["cast"], source.usually("cast", (2, 3, 3)))),
            "language": entity["language"][: source.habit("language", (2, 3, 20))],
        }
