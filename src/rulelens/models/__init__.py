"""Models as their owners run them; cuts, the probe and fingerprints."""
