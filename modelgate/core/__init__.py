"""The types that all stages share: the model, options, results and errors."""
