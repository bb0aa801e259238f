"""One row's reason against Anchors, and its counterfactual against DiCE."""
