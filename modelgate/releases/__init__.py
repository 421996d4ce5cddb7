"""The files around a model that belong to it: a folder or a module for each library's layout."""
