"""Translates other tools' files for rayhelm, and rayhelm's for KubeRay. No I/O."""

from rayhelm.convert.translation import FORMATS, Translation, translate

__all__ = ["FORMATS", "Translation", "translate"]
