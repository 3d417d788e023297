"""What every study shares: its plan, its sample of notes, the runner and the store."""
