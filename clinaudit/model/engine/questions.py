"""Several questions about one note under many edits. They share the edited note, and no block below the edit is run."""

from collections.abc import Sequence

from clinaudit.model.edits import Edits
from clinaudit.model.engine import scoring
from clinaudit.model.engine.apply_edits import REPLY
from clinaudit.model.engine.core import Engine
from clinaudit.model.engine.kv_cache import KVCache
from clinaudit.model.engine.network import Hidden
from clinaudit.model.engine.prefix_tree import PrefixTree
from clinaudit.model.prompts import Prompt
from clinaudit.model.readout import Readout


def edited_questions(engine: Engine, prompts: Sequence[Prompt], edits: Edits) -> list[Readout]:
    """What `Engine.readout` gives for each prompt, to within rounding. Steering must have its own `unit`."""
    if len({prompt.through_note for prompt in prompts}) > 1:
        raise ValueError("The prompts must share their note.")
    starts = [start for prompt in prompts if (start := engine.start_of(prompt, edits))]
    if not starts:
        return [engine.readout(prompt) for prompt in prompts]
    layer, position = min(starts)
    network, passes = engine.network, [engine.unedited(prompt) for prompt in prompts]
    tree = PrefixTree([prompt.ids[position:] for prompt in prompts])
    stems = [tree.add_stems(path, prompt.answers.stems) for path, prompt in zip(tree.paths, prompts, strict=True)]
    in_reply = set().union(*stems)
    positions = [REPLY if place in in_reply else position + depth for place, depth in enumerate(tree.depths)]
    with engine.owning():
        closings = [unedited.question.closing.clone() for unedited in passes]
        hidden = closings[0].new_empty(1, len(tree.ids), network.d_model)
        for unedited, path, places in zip(passes, tree.paths, stems, strict=True):
            hidden[0, path + places] = unedited.residuals(layer)[position:]

        def record(at: int, output: Hidden) -> None:
            for closing, path, places in zip(closings, tree.paths, stems, strict=True):
                closing[at] = output[0, [path[-1], *places]]

        editors = engine.editors(prompts[0], [edits], positions)
        if layer in editors:
            record(layer, hidden := editors[layer](hidden))
        kv_cache = KVCache(position, passes[0].note.keys_values if position else None)
        network.run(hidden, range(layer + 1, network.n_layers), kv_cache, editors, record, tree.sees)
        return scoring.read(network, [prompt.answers for prompt in prompts], closings)
