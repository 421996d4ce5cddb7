"""The rules, a module for each or for a family. A rule is pure, prints nothing, and knows no format."""
