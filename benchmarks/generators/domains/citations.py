"""Papers, with journal versions, follow-ups by the same authors, and recurring columns."""

from itertools import dropwhile
from typing import ClassVar

from benchmarks.generators.domains.base import Domain, Entity
from benchmarks.generators.sources import Source
from benchmarks.generators.vocabulary import log_uniform, words

AUTHOR_ORDERS = words("{first}_{last} {first:.1}_{last} {first:.1}._{last} {last},_{first:.1}.")
VENUE_KINDS = words("""
    International_Conference_on Journal_of Transactions_on Symposium_on Workshop_on Annals_of""")
OPENINGS = words("Efficient Towards On_the A_Survey_of Scalable Learning An_Analysis_of Adaptive")
STYLES = [
    "{authors} ({year}). {title}. {venue}, {volume}, {pages}.",
    '{authors}, "{title}," in {venue}, pp. {pages}, {year}.',
    "{authors}. {title}. {venue} {year}",
    "{title} / {authors} - {venue} {volume} ({year}) {pages}",
]


class Citations(Domain):
    WEIGHT = 10
    COLUMNS = """
        title=text=paper authors=name=author_list venue=text=journal year=plain=published
        pages=digits=pp volume=plain=vol citation=text=reference"""
    CORES: ClassVar = {
        "title authors venue year": "title venue year",
        "title authors year": "title year",
        "title authors venue year volume pages": "title venue year",
        "title authors": "title authors",
        "citation": "title venue year",
    }

    def prepare(self) -> None:
        rng = self.rng
        self.venues = [
            f"{rng.choice(VENUE_KINDS)} {self.phrase(rng.randint(2, 3))}"
            for _ in range(int(log_uniform(rng, 4, 200)))
        ]
        self.authors = [self.full_name() for _ in range(int(self.count * rng.uniform(0.4, 3)) + 9)]
        self.years = rng.choice((5, 12, 40))

    def entity(self) -> Entity:
        rng = self.rng
        title = self.phrase(rng.randint(3, 8))
        if rng.random() < 0.3:
            title = f"{rng.choice(OPENINGS)} {title}"
        page = rng.randint(1, 900)
        return {
            "title": f"{self.proper_noun()}: {title}" if rng.random() < 0.15 else title,
            "authors": tuple(rng.sample(self.authors, rng.choice((1, 2, 2, 3, 3, 4, 6)))),
            "venue": self.venues[int(len(self.venues) * rng.random() ** 2)],
            "year": 2020 - rng.randrange(self.years),
            "volume": rng.randint(1, 60),
            "pages": f"{page}-{page + rng.randint(2, 25)}",
        }

    def sibling(self, entity: Entity) -> Entity:
        rng = self.rng
        paper = self.entity() | {"year": entity["year"] + rng.randint(1, 3)}
        title, kind = entity["title"].split(), rng.random()
        if kind < 0.07:
            column = rng.choice(("Editorial", "Book Reviews", "Letter from the Chair", "Preface"))
            return paper | {"title": column, "venue": entity["venue"]}
        paper["authors"] = entity["authors"]
        if rng.random() < 0.4:
            paper["authors"] = (*entity["authors"][:3], rng.choice(self.authors))
        if kind < 0.2 and "year" in self.facts:
            return paper | {"title": entity["title"]}
        if kind < 0.3:
            return paper | {"title": f"{entity['title']} {rng.choice(('Part II', 'Revisited'))}"}
        shared = " ".join(dropwhile(str.islower, title[-rng.randint(2, 5) :]))
        return paper | {"title": f"{self.phrase(rng.randint(2, 4))} for {shared}"}

    def describe(self, entity: Entity, source: Source) -> dict[str, str]:
        rng = self.rng
        names = [
            source.person(first, "", last, AUTHOR_ORDERS)
            for first, last in map(str.split, entity["authors"])
        ]
        if source.sometimes("reorders authors", 0.5):
            rng.shuffle(names)
        if len(names) > 2 and source.sometimes("et al", 0.5):
            names = [f"{names[0]} et al."]
        venue = entity["venue"].split()
        venues = (
            entity["venue"],
            "".join(word[0] for word in venue if word[0].isupper()),
            " ".join(word[:4] + "." for word in venue if word[0].isupper()),
            f"Proceedings of the {entity['venue']}",
        )
        title = entity["title"]
        if source.habit("sentence case", (False, True)):
            title = title.capitalize()
        if source.sometimes("drops subtitle", 0.3):
            title = title.split(": ")[-1]
        if source.sometimes("annotates", 0.15):
            title += rng.choice((" (extended abstract)", " [PDF]", ". In Proc", " (poster)"))
        cells = {
            "title": title,
            "authors": source.usually("author gap", (", ", ", ", "; ", " and ")).join(names),
            "venue": venues[source.usually("venue", (0, 0, 1, 2, 3))],
            "year": str(entity["year"] - source.sometimes("wrong year", 0.05)),
            "volume": str(entity["volume"]),
            "pages": entity["pages"],
        }
        for key in ("venue", "year", "pages"):
            if source.sometimes(f"omits {key}", 0.4):
                cells[key] = ""
        return cells | {"citation": source.usually("style", STYLES).format_map(cells)}
