"""Generated entity-matching jobs with known answers, made from no outside data."""

from benchmarks.generators.domains import DOMAINS
from benchmarks.generators.jobs import generated_job
from benchmarks.generators.large import people, products

__all__ = ["DOMAINS", "generated_job", "people", "products"]
