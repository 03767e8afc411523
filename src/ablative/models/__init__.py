"""Presets, models from YAML or from the user's code, and Ablative's own pipeline stages."""

from ablative.models.stages import Clip, Condition, Derive

__all__ = ["Clip", "Condition", "Derive"]
