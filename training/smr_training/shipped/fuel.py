"""Conductivity models from published correlations, with the uncertainty that their authors state."""

from pathlib import Path

from smr_edge.bundles.bundle import save_bundle
from smr_training.fuel.fusion import fuse
from smr_training.fuel.sources import CORRELATIONS


def build(models_dir: Path) -> None:
    """Write a bundle for each correlation."""
    for name, correlation in CORRELATIONS.items():
        save_bundle(fuse([correlation]), models_dir / f"fuel-{name}")
