"""What all sessions share: the guard on connections, the model, and background work."""
