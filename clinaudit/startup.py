"""Settings for a process that is clinaudit's own. A program that imports the API keeps its own."""

import gc


def collect_garbage_rarely() -> None:
    """torch and transformers make a million lasting objects. Searching them takes seconds."""
    # Freezing them would skip the search at exit too, but Triton then prints 26 lines about leaks.
    gc.set_threshold(100_000)
