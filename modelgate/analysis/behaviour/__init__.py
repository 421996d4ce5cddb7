"""What a model answers on samples, beside its base, its twin and its labels. Import this lazily: it loads NumPy."""
