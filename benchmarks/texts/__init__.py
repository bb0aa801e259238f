"""Word lists for text models, beside sparse logistic regression."""
