"""The one comparison, for `diff`, the base rules and the comment. It needs two snapshots, and no model."""
