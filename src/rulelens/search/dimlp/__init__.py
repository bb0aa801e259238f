"""The papers' method: rules that are exact on the training set."""
