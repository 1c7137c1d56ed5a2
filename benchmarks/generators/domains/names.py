"""Bare lists of names: of people, species, or things named by a formula, as in an encyclopaedia."""

from typing import ClassVar

from benchmarks.generators.domains.base import Domain, Entity
from benchmarks.generators.sources import Source
from benchmarks.generators.vocabulary import words

# Each theme lists ways of wording one name.
THEMES = [
    words("{a}_{b} {b},_{a} {a}_{b}_({kind})"),
    words("{a}_{b}_{kind} {a}_{b} {kind}_of_{a}_{b}"),
    words("{year}_{a}_{kind}_election {a}_{kind}_election,_{year} {a}_{kind}_elections_({year})"),
    words("{a}–{b}_railway {a}_to_{b}_Line {b}-{a}_line"),
    words("{a}_Award_for_Best_{kind} {a}_Award_({kind}) Best_{kind}_{a}_Prize"),
    words("{a}_{b},_{ordinal}_{kind} {a}_{b}_({ordinal}_{kind}) Sir_{a}_{b},_{ordinal}_{kind}"),
    words("{a}_v._{b} {a}_versus_{b}_({year}) {a}_v_{b}_{kind}"),
    words("{a}_{kind}_{b} {a}_{b} {b}_({a}_{kind})"),
    words("{kind},_{a},_{b} {b}_{a}_{kind} {kind}_of_{a}_({b})"),
]
ORDINALS = words("1st 2nd 3rd 4th 5th 6th 7th")


class Names(Domain):
    WEIGHT = 7
    COLUMNS = "name=text=title=label"
    CORES: ClassVar = {"name": "identity"}

    def prepare(self) -> None:
        self.wordings = self.rng.choice([THEMES[0], THEMES[1], *THEMES])
        self.kind = self.lexicon(self.rng.choice((4, 15, 80)), offset=1)
        parts = ("a", "b", "kind", "year", "ordinal")
        # Only a part that every wording shows can tell two entities apart.
        self.telling = [
            part for part in parts if all(f"{{{part}}}" in wording for wording in self.wordings)
        ]

    def _identified(self, parts: Entity) -> Entity:
        return parts | {"identity": tuple(sorted(str(parts[part]) for part in self.telling))}

    def entity(self) -> Entity:
        return self._identified(
            {
                "a": self.proper_noun(),
                "b": self.surname(),
                "kind": self.kind(),
                "year": self.rng.randint(1950, 2024),
                "ordinal": self.rng.choice(ORDINALS),
            }
        )

    def sibling(self, entity: Entity) -> Entity:
        part = self.rng.choice(self.telling)
        return self._identified(entity | {part: self.entity()[part]})

    def describe(self, entity: Entity, source: Source) -> dict[str, str]:
        wording = source.habit("wording", self.wordings)
        if source.sometimes("rewords", 1):
            wording = self.rng.choice(self.wordings)
        name = wording.format_map(entity)
        return {"name": f"{name} ({self.noun()})" if source.sometimes("qualifies", 0.3) else name}
