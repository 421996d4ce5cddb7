# The default: mistakes that are wrong in any release. It reads no values and infers no shapes.
version: 1
rules: {}
