"""Settings: their models, their spellings and their loading."""
