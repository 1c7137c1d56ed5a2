"""The templates that the report, notebooks and the labelling page share."""

from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from matchwell.api.explaining import EFFECT_NOTE


@cache
def environment(*packages: str) -> Environment:
    """Finds templates in `packages`, then here. Everything put into them is escaped."""
    homes = [PackageLoader(package) for package in (*packages, "matchwell.api.report")]
    templates = Environment(
        loader=ChoiceLoader(homes),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"count": "{:,}".format, "percent": "{:.1%}".format}
    templates.globals["EFFECT_NOTE"] = EFFECT_NOTE
    return templates


def render(name: str, **values: object) -> str:
    return environment().get_template(name).render(values)
