"""The shortcuts that promise less than a refit's digits, by name."""

from ablative.backends.sklearn.shortcuts.forests import FOREST
from ablative.backends.sklearn.shortcuts.glm import NEWTON
from ablative.backends.sklearn.shortcuts.lasso import SOLVER_SLACK, UNUSED_BY_LASSO
from ablative.backends.sklearn.shortcuts.least_squares import SPARSE_LEAST_SQUARES
from ablative.engine.promises import Promise, Terms

# For a shortcut that solves to the optimum, which even a tight refit only comes close to.
SOLVED = Terms(Promise.OPTIMUM, slack=1e-4, to_optimum=True)
TERMS = {
    NEWTON: SOLVED,
    SPARSE_LEAST_SQUARES: SOLVED,
    UNUSED_BY_LASSO: Terms(Promise.OPTIMUM, SOLVER_SLACK),  # H0 stops where the user's solver does
    FOREST: Terms(Promise.DISTRIBUTION),
}
