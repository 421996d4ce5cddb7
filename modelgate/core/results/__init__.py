"""What commands give: frozen data that mirrors the JSON, apart from the internal types."""
