"""The shapes that Core ML's operators give."""
