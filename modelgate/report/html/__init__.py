"""What the HTML reports share: the page, its parts, and the script and style that go inside it."""
