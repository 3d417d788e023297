"""The page shell, state and components."""
