"""One note, as records: its answer, highlights, twin and dose-response."""
