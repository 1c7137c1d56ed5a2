"""Other tools, each run as its own process so that it can be timed beside matchwell."""

SPLINK_SETS = (
    "abt-buy-full",
    "amazon-google-full",
    "dblp-acm-full",
    "febrl3",
    "febrl4",
    "historical-50k",
    "musicbrainz-20k",
    "people",
    "walmart-amazon",
)
