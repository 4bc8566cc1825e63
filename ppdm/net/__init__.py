"""Links, identities, studies, sessions and receipts."""
