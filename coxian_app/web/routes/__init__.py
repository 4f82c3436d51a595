"""Plain HTTP routes. Each module's `blueprint` is registered, and needs a sign-in by default."""
