"""What tests share: installations, servers and signed-in clients."""
