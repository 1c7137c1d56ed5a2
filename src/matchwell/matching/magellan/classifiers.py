"""Five classifiers, trained by scikit-learn and kept as plain arrays.

scikit-learn saves a model only as a pickle, which runs code when it is opened. As arrays, a model
is safe to share, and is applied without scikit-learn.
"""

from typing import Any

import numpy as np
from scipy.special import logit

from matchwell.errors import InputError
from matchwell.runtime import Array

CLASSIFIERS = ("tree", "forest", "bayes", "svm", "logistic")
_SUREST = 0.995  # A pure leaf has no finite log-odds.


def estimator(name: str, seed: int) -> Any:
    """With scikit-learn's defaults, as in Magellan."""
    try:
        from sklearn import ensemble, linear_model, naive_bayes, svm, tree
    except ImportError as error:
        raise InputError(
            "The matcher 'magellan' needs scikit-learn, from the magellan extra. "
            'In a clone of matchwell, run: pip install ".[magellan]"'
        ) from error
    return {
        "tree": tree.DecisionTreeClassifier(random_state=seed),
        "forest": ensemble.RandomForestClassifier(random_state=seed),
        "bayes": naive_bayes.GaussianNB(),
        "svm": svm.SVC(gamma="auto"),
        "logistic": linear_model.LogisticRegression(max_iter=1000),
    }[name]


def _nodes(trees: list[Any]) -> dict[str, Array]:
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
    return {
        "roots": roots,
        "children": np.concatenate([own + root for own, root in zip(children, roots, strict=True)]),
        "feature": np.concatenate([tree.feature for tree in trees]),  # Below 0 in a leaf.
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "chance": np.concatenate([tree.value[:, 0, 1] for tree in trees]),
    }


def as_arrays(name: str, fitted: Any) -> dict[str, Array]:
    if name in ("tree", "forest"):
        return _nodes([each.tree_ for each in getattr(fitted, "estimators_", [fitted])])
    if name == "bayes":
        # Where every feature is constant, scikit-learn's own smoothing is 0.
        variance = fitted.var_.clip(min=1e-12)
        return {"mean": fitted.theta_, "variance": variance, "prior": fitted.class_prior_}
    if name == "svm":
        weights = fitted.dual_coef_[0]
        return {"support": fitted.support_vectors_, "weights": weights, "bias": fitted.intercept_}
    return {"weights": fitted.coef_[0], "bias": fitted.intercept_}


def _vote(nodes: dict[str, Array], features: Array) -> Array:
    tree_count = len(nodes["roots"])
    at = np.tile(nodes["roots"], len(features))
    moving = np.arange(len(at))
    while len(moving := moving[nodes["feature"][at[moving]] >= 0]):
        node = at[moving]
        above = features[moving // tree_count, nodes["feature"][node]] > nodes["threshold"][node]
        at[moving] = nodes["children"][node, above.astype(int)]
    return nodes["chance"][at].reshape(-1, tree_count).mean(axis=1)


def decide(name: str, arrays: dict[str, Array], features: Array) -> Array:
    """For each row, a score that is above 0 where the classifier says match."""
    if name in ("tree", "forest"):
        return logit(_vote(arrays, features).clip(1 - _SUREST, _SUREST))
    if name == "bayes":
        gaps = (features[:, None] - arrays["mean"]) ** 2 / arrays["variance"]
        joint = np.log(arrays["prior"]) - (gaps + np.log(arrays["variance"])).sum(axis=2) / 2
        # Counting alike features as independent gives log-odds in the thousands.
        return np.arcsinh(joint[:, 1] - joint[:, 0])
    if name == "svm":
        from scipy.spatial.distance import cdist

        features = np.exp(-cdist(features, arrays["support"], "sqeuclidean") / features.shape[1])
    return features @ arrays["weights"] + arrays["bias"]
