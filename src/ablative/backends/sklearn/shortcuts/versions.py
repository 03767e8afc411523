"""A shortcut that relies on private parts of scikit-learn runs only where it has been tested."""

import sklearn

TESTED_SERIES = "1.9"


def unless_tested_sklearn(models: str) -> str:
    """Why the shortcut for these models is off, if it is."""
    if sklearn.__version__.startswith(f"{TESTED_SERIES}."):
        return ""
    return (
        f"The shortcut for {models} is off, because it is tested with scikit-learn "
        f"{TESTED_SERIES} and this is {sklearn.__version__}."
    )
