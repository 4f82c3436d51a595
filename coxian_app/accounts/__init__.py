"""Who someone is: accounts, passwords, sessions and one-time links."""
