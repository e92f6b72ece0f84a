"""The models of a comparison that are not one hingefit estimator."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from hingefit.data.column import Floats
from hingefit.data.folds import Fold
from hingefit.estimators.examples import FOLDS, Examples, tuning_folds
from hingefit.estimators.least_squares import SimpleLinearRegression, rank_predictors
from hingefit.estimators.validation import Fitted, learner, pooled, try_fold

MAX_DUMMIES = 100  # for one column; rarer levels share the last
LEAF_ROWS = 5
LEAVES = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512, 1024, 2048, 4096)
PATIENCE = 3  # sizes in a row that fail to improve on the best tree


def best_line(train: Examples, weight_kind: str, n_jobs: int | None) -> Fitted:
    """Simple regression on the predictor that cross-validates best."""
    ready, (cv, groups) = train.filled(train), tuning_folds(train.time, train.groups)
    shared: dict[str, Any] = {"weight_kind": weight_kind, "n_jobs": n_jobs}
    ranking = rank_predictors(ready.x, ready.y, ready.w, cv=cv, groups=groups, categorical=ready.categorical, **shared)
    best = int(ranking["position"][0])
    predict, size, interval = learner(SimpleLinearRegression(**shared))(ready.only(best))
    assert interval
    return Fitted(
        lambda rows: predict(rows.filled(train).only(best)),
        size,
        lambda rows, level: interval(rows.filled(train).only(best), level),
    )


def logistic(train: Examples) -> Fitted:
    """With scikit-learn's default ridge, on standardised columns."""
    encode = _encoder(train)
    model = LogisticRegression(max_iter=1000).fit(encode(train), train.y, train.w)
    return Fitted(lambda rows: model.predict_proba(encode(rows)), model.n_features_in_)


def tuned_tree(train: Examples) -> Fitted:
    """CART, grown best first to the number of leaves that cross-validates best."""
    encode = _encoder(train)

    def plain(rows: Examples) -> Examples:
        return Examples(encode(rows), rows.y, rows.w, (), rows.classes, None, None)

    ready, folds, losses = plain(train), _inner_folds(train), []
    trees = [_grow(ready.split(fold)[0], LEAVES[-1]) for fold in folds]
    for leaves in LEAVES:
        trials = [try_fold(partial(_cut, tree, leaves), ready, fold) for tree, fold in zip(trees, folds, strict=True)]
        losses.append(pooled(trials)["log_loss" if train.classes else "rmse"])
        if len(losses) - np.argmin(losses) > PATIENCE:
            break
    best = LEAVES[np.argmin(losses)]
    predict, size, _ = _cut(_grow(ready, best), best, ready)
    return Fitted(lambda rows: predict(plain(rows)), size)


def _grow(train: Examples, leaves: int) -> Any:
    kind = DecisionTreeClassifier if train.classes else DecisionTreeRegressor
    tree = kind(max_leaf_nodes=leaves, min_samples_leaf=LEAF_ROWS, random_state=0)
    # The tree's sums of squares are exact enough only near zero and one.
    return tree.fit(train.x, train.y if train.classes else (train.y - train.y.mean()) / (train.y.std() or 1), train.w)


def _cut(tree: Any, leaves: int, train: Examples) -> Fitted:
    """The tree that was grown on `train`, as it stood at so many leaves. Nodes are numbered as they were made."""
    nodes, values = tree.tree_, tree.tree_.value[:, 0]
    if train.classes:  # one more row in each leaf, shared as the classes are, so that no chance is zero
        counts = nodes.n_node_samples[:, None]
        values = (values * counts + values[0]) / (counts + 1)
    else:
        values = values * (train.y.std() or 1) + train.y.mean()
    for parent in np.flatnonzero(nodes.children_left >= 2 * leaves - 1):
        values[nodes.children_left[parent]] = values[nodes.children_right[parent]] = values[parent]
    return Fitted(lambda rows: values[tree.apply(rows.x)], min(leaves, int(tree.get_n_leaves())))


def _encoder(train: Examples) -> Any:
    """From rows to the plain numbers that scikit-learn takes."""
    ready = train.filled(train)
    dummies = OneHotEncoder(drop="if_binary", max_categories=MAX_DUMMIES, sparse_output=False)
    columns = make_column_transformer((dummies, ready.categorical), remainder=StandardScaler()).fit(ready.x)

    def encode(rows: Examples) -> Floats:
        return columns.transform(rows.filled(train).x)  # type: ignore[no-any-return]

    return encode


def _inner_folds(train: Examples) -> list[Fold]:
    cv, groups = tuning_folds(train.time, train.groups)
    kind, units = (KFold, len(train.w)) if groups is None else (GroupKFold, len(np.unique(groups)))
    splitter, rows = cv or kind(min(FOLDS, units), shuffle=True, random_state=0), np.arange(len(train.w))
    return [Fold(np.isin(rows, test), 1, np.isin(rows, fit)) for fit, test in splitter.split(rows, None, groups)]
