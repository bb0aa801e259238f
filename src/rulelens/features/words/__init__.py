"""Words and short phrases as features, for any model that reads texts."""
