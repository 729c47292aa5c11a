"""The parts of a fold that several services keep alike."""
