"""Payments as a ledger and a bank record them, with dates and amounts that drift."""

from typing import ClassVar

from benchmarks.generators.domains.base import Domain, Entity
from benchmarks.generators.sources import Source
from benchmarks.generators.vocabulary import Lexicon, fill, log_uniform, skewed, words

METHODS = words("CARD TRANSFER DD CHEQUE ONLINE")
PURPOSES = words("invoice rent supplies subscription refund wages deposit fees")


class Payments(Domain):
    WEIGHT = 4
    COLUMNS = """
        payee=text=counterparty date=plain=booked=value_date amount=plain=value
        reference=code=invoice_no memo=text=narrative method=plain=type account=digits=account_no"""
    CORES: ClassVar = {
        "payee date amount": "payee week amount",
        "memo date amount": "payee week amount",
        "payee amount reference": "reference",
    }
    EXTRAS = "date reference memo method account"

    def prepare(self) -> None:
        rng = self.rng
        self.payee = Lexicon(rng, self.full_name, self.count * log_uniform(rng, 0.05, 2) + 8)
        self.reference_pattern = rng.choice(("INV-######", "@@#####", "########"))
        self.weeks = rng.choice((8, 52, 150))
        self.accounts: dict[str, str] = {}

    def entity(self) -> Entity:
        rng = self.rng
        payee = self.payee()
        return {
            "payee": payee,
            "week": rng.randrange(self.weeks),
            "weekday": rng.randrange(5),
            "amount": round(log_uniform(rng, 5, 9000), rng.choice((2, 2, 2, 0))),
            "reference": fill(rng, self.reference_pattern),
            "purpose": skewed(rng, PURPOSES),
            "method": skewed(rng, METHODS),
            "account": self.accounts.setdefault(payee, fill(rng, "########")),
        }

    def sibling(self, entity: Entity) -> Entity:
        other = self.entity()
        if self.rng.random() < 0.5:
            return entity | {key: other[key] for key in ("amount", "reference", "weekday")}
        later = entity["week"] + 4 * self.rng.randint(1, 6)
        return entity | {"week": later, "reference": other["reference"]}

    def describe(self, entity: Entity, source: Source) -> dict[str, str]:
        rng = self.rng
        delay = rng.randint(0, source.habit("clearing days", (0, 1, 3, 5)))
        amount = entity["amount"]
        if source.sometimes("fee", 0.4):
            amount = rng.choice((round(amount), amount * rng.uniform(0.97, 1)))
        memos = ("{method} {payee} {reference}", "{payee} {purpose}", "{purpose} to {payee:.12}")
        return {key: entity[key] for key in ("payee", "reference", "method", "account")} | {
            "date": source.date(738_000 + 7 * entity["week"] + entity["weekday"] + delay),
            "amount": source.money(amount),
            "memo": source.usually("memo", memos).format_map(entity),
        }
