"""People, among whom are households, twins, juniors and namesakes."""

from datetime import date
from typing import ClassVar

from benchmarks.generators.corruptions import without_accents
from benchmarks.generators.domains.base import ADDRESS_COLUMNS, Domain, Entity
from benchmarks.generators.sources import Source
from benchmarks.generators.vocabulary import MAIL_HOSTS, NICKNAMES, fill, skewed, words

NAME_ORDERS = ["{first} {last}", "{first} {middle} {last}"] * 2 + [
    "{last}, {first} {middle}",
    "{last} {first}",
]
MAILBOXES = words("{0}.{1} {0}{1}{2} {0:.1}{1} {0}{2} {1}.{0:.1}{2} {0:.1}{1}{2}")


class People(Domain):
    """Censuses and registers of voters or patients."""

    WEIGHT = 15
    COLUMNS = f"""{ADDRESS_COLUMNS}
        name=name=full_name=person first_name=name=given_name=forename surname=name=last_name=family
        middle=name=middle_name dob=digits=birth_date=born age=plain=years sex=plain=gender
        birthplace=name=place_of_birth occupation=name=job email=code=e_mail=mail
        member_no=digits=national_id=ref employer=text=company"""
    CORES: ClassVar = {
        "name dob": "first last dob",
        "name dob city": "first last dob",
        "name dob address postcode": "first last dob",
        "name dob birthplace sex": "first last dob",
        "name address age": "first last house street",
        "name address city": "first last house street",
        "name member_no dob": "member_no",
    }
    EXTRAS = "middle sex dob address city postcode region birthplace occupation member_no phone"
    SPLITS: ClassVar = {"name": "first_name surname", "address": "house street"}
    KIN: ClassVar = (55, 5, 4, 20, 16)

    def prepare(self) -> None:
        self.occupation = self.lexicon(80, words("Farmer Teacher Clerk Nurse Driver Student"), 2)
        self.birth_span = self.rng.choice((8, 40, 80, 80)) * 365
        self.member_pattern = self.rng.choice(("#######", "###-##-####", "@@######"))
        self.double_surnames = self.rng.choice((0.02, 0.02, 0.02, 0.9))
        # People only move or marry where enough other columns are left to recognise them by.
        lasting = {"dob", "member_no", "email", "phone"}.intersection(self.columns)
        self.change_rate = min(len(lasting), 2) * (len(self.columns) > 3)

    def entity(self) -> Entity:
        last = self.surname()
        if self.rng.random() < self.double_surnames:
            last += " " + self.surname()
        return self._person(self.location(), self.first_name(), last)

    def _person(self, home: Entity, first: str, last: str) -> Entity:
        rng = self.rng
        return home | {
            "first": first,
            "last": last,
            "middle": self.first_name() if rng.random() < 0.6 else "",
            "dob": 732_000 - rng.randrange(self.birth_span),
            "birthplace": self.city(),
            "occupation": self.occupation(),
            "employer": self.noun() + " Limited",
            "member_no": fill(rng, self.member_pattern),
            "email": self._email(first, last),
        }

    def _email(self, first: str, last: str) -> str:
        mailbox = self.rng.choice(MAILBOXES).format(first, last, self.rng.randrange(100))
        address = f"{mailbox}@{skewed(self.rng, MAIL_HOSTS)}"
        return without_accents(address).lower().replace(" ", "")

    def sibling(self, entity: Entity) -> Entity:
        rng = self.rng
        first, last = entity["first"], entity["last"]
        kind = rng.choices(("relative", "twin", "junior", "namesake", "lodger"), self.KIN)[0]
        if kind == "namesake":
            return self._person(self.location(), first, last)
        person = self._person(
            entity,
            first if kind == "junior" else self.first_name(),
            self.surname() if kind == "lodger" else last,
        )
        if kind == "twin":
            person |= {"dob": entity["dob"], "birthplace": entity["birthplace"]}
        elif kind == "junior":
            person["dob"] = entity["dob"] + rng.choice((-1, 1)) * rng.randint(7000, 12_000)
            person["dob"] = min(person["dob"], 738_000)
        if rng.random() < 0.6:
            person["phone"] = self.location(entity["city"])["phone"]
        return person

    def describe(self, entity: Entity, source: Source) -> dict[str, str]:
        rng, changes = self.rng, self.change_rate
        first, middle, last, born = (entity[key] for key in ("first", "middle", "last", "dob"))
        year = date.fromordinal(born).year
        sex = sum(map(ord, first)) % 2
        place, email = entity, entity["email"]
        if source.sometimes("moves", 0.15 * changes):
            place = self.location(rng.choice((entity["city"], None)))
            place["phone"] = rng.choice((place, entity))["phone"]
        elif source.sometimes("marries", 0.06 * changes):
            last = rng.choice(("", last + "-")) + self.surname()
        elif source.sometimes("changes email", 0.2 * changes):
            email = self._email(first, last)
        elif source.sometimes("guesses birthday", 0.08 * changes):
            born = rng.choice((date(year, 1, 1).toordinal(), born + 365, born - 1))
        if source.sometimes("nickname", 0.35):
            first = rng.choice(NICKNAMES.get(first, [first[:4]]))
        elif source.sometimes("initial", 0.12):
            first = first[0] + source.habit("initial stop", ("", "."))
        if source.sometimes("drops a surname", 0.3):
            last = last.split()[0]
        if source.sometimes("swaps names", 0.06):
            first, last = last, first
        middle = middle[: source.usually("middle name", (0, 1, 1, 20))]
        inline = "" if "middle" in self.columns else middle
        return self.address_cells(place, source) | {
            "name": source.person(first, inline, last, NAME_ORDERS),
            "first_name": f"{first} {inline}".strip() if source.sometimes("both", 0.4) else first,
            "surname": last,
            "middle": middle,
            "dob": source.date(born),
            "age": str(2024 - year + source.habit("census year", (0, 0, 1, 2))),
            "sex": source.habit("sex", ("MF", "mf", ("male", "female")))[sex],
            "birthplace": entity["birthplace"],
            "occupation": self.occupation()
            if source.sometimes("job", 0.4)
            else entity["occupation"],
            "employer": entity["employer"],
            "member_no": entity["member_no"],
            "email": email,
        }


class Households(People):
    """Whole households, where most look-alikes are family and little but a given name differs."""

    WEIGHT = 16
    CORES: ClassVar = {
        "name address": "first last house street",
        "name address postcode": "first last house street",
        "name address age": "first last house street",
        "name address phone": "first last house street",
        "name dob city postcode email": "first last dob",
        "name dob address": "first last dob",
    }
    EXTRAS = "middle sex city"
    KIN: ClassVar = (85, 3, 0, 2, 10)

    def sibling_rate(self) -> float:
        return self.rng.uniform(0.2, 0.75)


class Customers(People):
    """Contact lists, where people are known by how to reach them."""

    WEIGHT = 9
    CORES: ClassVar = {
        "name email": "email",
        "name phone": "first last phone",
        "name email phone": "email",
        "name address postcode": "first last house street",
        "name dob city email": "email",
        "name employer email": "email",
    }
    EXTRAS = "email phone address city postcode region employer occupation dob"
