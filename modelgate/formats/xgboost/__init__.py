"""XGBoost models, in JSON and in UBJSON."""
