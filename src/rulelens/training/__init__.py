"""The papers' networks: building, training, saving and opening them."""
