"""The kinds of thing that a generated job can be about."""

from benchmarks.generators.domains.base import Domain
from benchmarks.generators.domains.citations import Citations
from benchmarks.generators.domains.names import Names
from benchmarks.generators.domains.organisations import Organisations, Places
from benchmarks.generators.domains.payments import Payments
from benchmarks.generators.domains.people import Customers, Households, People
from benchmarks.generators.domains.products import Products
from benchmarks.generators.domains.works import Works

DOMAINS: dict[str, type[Domain]] = {
    "people": People,
    "households": Households,
    "customers": Customers,
    "organisations": Organisations,
    "places": Places,
    "products": Products,
    "citations": Citations,
    "works": Works,
    "payments": Payments,
    "names": Names,
}
