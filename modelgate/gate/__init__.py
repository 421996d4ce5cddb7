"""The engine, in stages: select, pair with the base, evaluate each model, evaluate the set, judge."""
