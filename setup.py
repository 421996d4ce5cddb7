"""Ships the top-level `rules/` folder as the package `modelgate_rules`, which pyproject.toml's finder cannot say."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["modelgate", "modelgate.*"]), "modelgate_rules"],
    package_dir={"modelgate": "modelgate", "modelgate_rules": "rules"},
    package_data={"": ["*.yaml", "*.json", "*.tsv", "*.desc", "*.proto", "*.css", "*.js", "*.html", "py.typed"]},
)
