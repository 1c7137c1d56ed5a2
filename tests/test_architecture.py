import re
from pathlib import Path

import matchwell

SOURCE = Path(matchwell.__file__).parent
ORDER = [
    *(
        "errors",
        "runtime",
        "team",
        "tables",
        "storage",
        "similarity",
        "embeddings",
        "blocking",
        "matching",
    ),
    *("resolving", "engine", "assisting", "api", "spark", "web", "cli"),
]


def test_a_package_imports_only_from_those_before_it():
    for path in SOURCE.glob("*/**/*.py"):
        own = ORDER.index(path.relative_to(SOURCE).parts[0])
        for imported in re.findall(r"^\s*(?:from|import) matchwell\.(\w+)", path.read_text(), re.M):
            assert ORDER.index(imported) <= own, f"{path.name} imports {imported}"


def test_the_shipped_prior_is_small():
    assert 0 < sum(path.stat().st_size for path in SOURCE.glob("matching/shipped_prior/*")) < 3e6
