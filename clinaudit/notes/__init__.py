"""Notes, questions, file readers and counterfactual swaps."""
