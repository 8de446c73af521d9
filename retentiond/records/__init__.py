"""What retentiond keeps in its data directory: the ledger, the vault and its working state."""
