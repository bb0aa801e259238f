"""Why one sample got its class."""
