"""What several formats share: encodings, and checks on untrusted input."""
