# What every model in the company must meet.
version: 1
rules:
  non-finite-weights: error
  unsafe-pickle: error
  max-rank: 4
