"""Products, whose variants differ only in a size, a colour, a model number or a pack."""

from typing import ClassVar

from benchmarks.generators.domains.base import Domain, Entity
from benchmarks.generators.sources import Source
from benchmarks.generators.vocabulary import (
    COLOURS,
    FEATURES,
    PRODUCT_TYPES,
    fill,
    log_uniform,
    skewed,
    words,
)

MODEL_PATTERNS = words("@@-#### @@@###@ @### @@##-@@# ##### @@@-@##@@ @@####@@/@ ###-####")
# Each unit's spellings, and the larger unit that a thousand of it make.
UNITS = [
    (("GB", " GB", " gigabyte"), "TB"),
    (("ml", " ml", " mL"), "L"),
    (("g", " g", " grams"), "kg"),
    (("W", " W", " watt"), "kW"),
    (("mm", " mm", " millimetre"), "m"),
    (('"', " inch", "-in"), ""),
    (("oz", " oz", " ounce"), ""),
]
SIZES = (8, 12, 16, 24, 32, 50, 64, 100, 128, 250, 500, 750, 1000, 2000)
TIERS = words("Plus Max Mini Lite II III XL Kids Deluxe 2019 2021 v2 Upgrade")
BOILERPLATE = words("""
    Free_Shipping NEW Brand_New_in_Box Best_Price Genuine Sale Official_Store 2_Year_Warranty
    Fast_Delivery In_Stock Buy_Online Original Retail Hot_Deal""")
TITLE_ORDERS = [
    "brand line tier model features type size colour pack",
    "brand line tier features type colour size pack model",
    "brand model line tier size features type colour pack",
    "features type brand line tier model colour size pack",
    "pack brand size colour line tier type features model",
]
SHOWN = "brand line tier model type size colour pack"


class Products(Domain):
    WEIGHT = 22
    COLUMNS = """
        title=text=name=product brand=name=manufacturer=maker model=code=mpn=model_no
        price=plain=cost description=text=details category=name=department colour=plain=color
        size=plain=capacity barcode=plain=ean=upc weight=plain=shipping_weight"""
    CORES: ClassVar = dict.fromkeys(
        ("title", "title price", "title brand price", "title description", "title brand model"),
        SHOWN,
    )
    EXTRAS = "brand category price description colour size barcode weight"

    def prepare(self) -> None:
        rng = self.rng
        self.brand = self.lexicon(log_uniform(rng, 8, 30 + self.count / 2), offset=2)
        kinds = rng.choice((1, 4, 30, 30, 200))
        self.type = self.lexicon(kinds, rng.sample(PRODUCT_TYPES, min(kinds, 30)))
        self.feature = self.lexicon(log_uniform(rng, 40, 2000), rng.sample(FEATURES, 20))
        self.model_rate = 1 if "model" in self.core else rng.choice((0, 0.3, 0.8, 1, 1))
        self.wordiness = rng.choice((1, 2, 4, 8))
        self.price_spread = rng.choice((0, 0.03, 0.1, 0.25))
        self.traits: dict[str, int] = {}

    def _trait(self, name: str, options: int) -> int:
        """A number that is fixed for one brand or type of product."""
        return self.traits.setdefault(name, self.rng.randrange(840)) % options

    def entity(self) -> Entity:
        rng = self.rng
        brand, kind = self.brand(), self.type()
        pattern = MODEL_PATTERNS[self._trait(brand, len(MODEL_PATTERNS))]
        model = fill(rng, pattern) if rng.random() < self.model_rate else ""
        described = "description" in self.columns + self.unused
        return {
            "brand": brand,
            "line": self.proper_noun() if not model or rng.random() < 0.5 else "",
            "tier": rng.choice(TIERS) if rng.random() < 0.12 else "",
            "model": model,
            "type": kind,
            "features": [self.feature() for _ in range(rng.randint(0, self.wordiness))],
            "size": rng.choice(SIZES) if rng.random() < 0.5 else 0,
            "colour": skewed(rng, COLOURS) if rng.random() < 0.5 else "",
            "pack": rng.choice((2, 4, 6, 12)) if rng.random() < 0.1 else 0,
            "price": (5 + self._trait(kind, 280)) * rng.lognormvariate(0, 0.8),
            "barcode": str(rng.randrange(10**12, 10**13)),
            "weight": log_uniform(rng, 0.1, 30),
            "blurb": [self.phrase(4).lower() for _ in range(rng.randint(1, 4) * described)],
        }

    def sibling(self, entity: Entity) -> Entity:
        rng = self.rng
        if rng.random() < 0.08:
            accessory = rng.choice(("Case", "Battery", "Refill", "Stand", "Filter"))
            kind = f"{accessory} for {entity['type'].split(' for ')[-1]}"
            return self.entity() | {"type": kind} | {key: entity[key] for key in ("brand", "line")}
        options = {"size": SIZES, "colour": COLOURS, "pack": (2, 3, 4, 6, 12, 24)}
        varied = rng.choice([key for key in (*options, "model", "model") if entity[key]] + ["tier"])
        variant = entity | {"barcode": entity["barcode"][:9] + fill(rng, "####")}
        if varied != "model":
            variant[varied] = rng.choice(options.get(varied, TIERS))
        if varied != "colour":
            variant["price"] *= rng.lognormvariate(0, 0.3)
        if (model := entity["model"]) and (varied == "model" or rng.random() < 0.8):
            at = rng.choice([at for at, mark in enumerate(model) if mark.isalnum()][-3:])
            variant["model"] = (
                model[:at] + fill(rng, "#" if model[at].isdigit() else "@") + model[at + 1 :]
            )
        return variant

    def _size(self, entity: Entity, source: Source) -> str:
        spellings, larger = UNITS[self._trait(entity["type"], len(UNITS))]
        size = entity["size"]
        if larger and size >= 500 and source.usually("larger unit", (False, True)):
            return f"{size / 1000:g}{larger}"
        return f"{size}{spellings[source.usually('unit', (0, 1, 2))]}" if size else ""

    def describe(self, entity: Entity, source: Source) -> dict[str, str]:
        rng = self.rng
        model = entity["model"].replace("-", source.usually("hyphen", ("-", "-", "", " ")))
        kept = 1 - 0.6 * source.noise
        features = [feature for feature in entity["features"] if rng.random() < kept]
        while source.sometimes("adds features", 0.7):
            features.insert(0, self.feature())
        pack = source.usually("pack", ("{}-Pack", "Pack of {}", "x{}", "({} pcs)"))
        parts = {key: entity[key] for key in ("brand", "line", "tier", "type", "colour")} | {
            "model": model,
            "features": " ".join(features),
            "size": self._size(entity, source),
            "pack": pack.format(entity["pack"]) if entity["pack"] else "",
        }
        hidden: list[str] = [
            key
            for key in ("brand", "model", "colour", "size")
            if key in self.columns
            and source.habit(f"{key} only in its column", (False, False, True))
        ]
        # A title may lack the code or the details that the code stands for, but not both.
        if entity["line"] and source.sometimes("omits model", 0.6):
            hidden.append("model")
        elif model and "model" not in hidden:
            details = ("line", "colour", "size", "type", "brand")
            hidden += [key for key in details if source.sometimes(f"omits {key}", 0.4)]
        order = source.usually("title order", TITLE_ORDERS).split()
        title = " ".join(parts[key] for key in order if parts[key] and key not in hidden)
        if source.habit("advertises", (False,) * 5 + (True,)) or source.sometimes("advert", 0.4):
            advert = source.usually("advert", BOILERPLATE)
            layout = source.habit("advert layout", ("{0} - {1}", "{1} {0}", "{0} | {1} | {2}"))
            title = layout.format(title, advert, source.habit("shop", BOILERPLATE))
        price = entity["price"] * rng.lognormvariate(0, self.price_spread)
        return {
            "title": title,
            "brand": entity["brand"] + (" Inc." if source.sometimes("full brand", 0.4) else ""),
            "model": model,
            "price": source.money(int(price) + source.habit("cents", (0.99, 0.99, 0.95, 0))),
            "description": self._description(entity, source, parts),
            "category": source.habit("aisle", ("{}", "{}s", "Home > {}")).format(entity["type"]),
            "colour": entity["colour"],
            "size": parts["size"],
            "barcode": entity["barcode"],
            "weight": f"{entity['weight'] * source.habit('scale', (1, 1, 1.1, 2.2)):.1f}",
        }

    def _description(self, entity: Entity, source: Source, parts: dict[str, str]) -> str:
        rng = self.rng
        length = source.habit("description length", (0, 1, 2, 3))
        lead = " ".join(parts[key] for key in SHOWN.split() if parts[key] and rng.random() < 0.6)
        sentences = [lead] + [text for text in entity["blurb"] if rng.random() < 0.3 * length]
        if length > 1 and "description" in self.columns:
            sentences += [*entity["features"], self.phrase(rng.randint(2, 6 * length)).lower()]
        if length > 2:
            sentences.append(
                f"{source.habit('shop', BOILERPLATE)}, returns accepted within 30 days"
            )
        return ". ".join(filter(None, sentences))
