"""From a study and its variants to stored predictions."""
