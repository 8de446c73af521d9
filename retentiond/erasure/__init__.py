"""Finding every copy of a text or a session, erasing it, and the receipt for that."""
