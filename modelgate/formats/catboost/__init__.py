"""CatBoost models, in JSON and as `.cbm`."""
