"""The questions that Ablative answers. Each is a function of stored predictions."""
