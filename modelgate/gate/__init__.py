"""The engine, in stages: select the models, pair them with the base, evaluate them, and judge the findings."""
