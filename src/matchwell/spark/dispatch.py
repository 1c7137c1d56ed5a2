"""The verbs as users call them: Spark DataFrames go to Spark, and all else stays here."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from matchwell.api import verbs

_Verb = TypeVar("_Verb", bound=Callable[..., Any])


def _also_on_spark(verb: _Verb) -> _Verb:
    @wraps(verb)
    def run(*tables: object, **options: Any) -> Any:
        # Whoever holds a DataFrame has imported Spark already; nobody else should wait for it.
        spark = sys.modules.get("pyspark.sql")
        if not spark or not any(
            isinstance(x, spark.DataFrame) for x in (*tables, *options.values())
        ):
            return verb(*tables, **options)
        from matchwell.spark.verbs import on_spark

        given = inspect.signature(verb).bind(*tables, **options)
        given.apply_defaults()
        result = on_spark(verb.__name__, given.arguments)
        return result.table if verb is verbs.block else result

    return cast(_Verb, run)


link = _also_on_spark(verbs.link)
dedupe = _also_on_spark(verbs.dedupe)
block = _also_on_spark(verbs.block)
