"""The user's own training code, which takes parameters and a seed and gives scores."""
