"""The `learned` blocker: rules read off a random forest (Li 2019, Section 5.6.4, "RBB")."""

from matchwell.assisting.learned_rules.learning import learn_blocker

__all__ = ["learn_blocker"]
