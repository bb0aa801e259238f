"""Finding what a network leans on, comparing two networks by it, and training it away."""
