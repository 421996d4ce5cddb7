"""Estimators of scikit-learn, and the boosters that follow its interface, in a pickle, joblib or skops."""
