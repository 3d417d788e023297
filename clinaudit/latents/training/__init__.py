"""Training an SAE: its text, the residuals collected from it, and the trainer."""
