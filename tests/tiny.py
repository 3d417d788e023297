"""Seeded tiny models of each family, with tokenizers and SAEs, built with no network."""

import os
from functools import cache

import torch
from sae_lens import TopKSAE, TopKSAEConfig
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from clinaudit.latents.dictionary import SaeDictionary
from clinaudit.model.engine.network import Network
from clinaudit.model.profiles import Profile
from clinaudit.notes.questions import parse_question
from clinaudit.notes.samples import samples
from clinaudit.subject.loaded import Subject

DEVICE = os.environ.get("CLINAUDIT_TEST_DEVICE", "cpu")
D_MODEL, WIDTH, LAYERS, WINDOW = 32, 96, 6, 24
SAE_LAYERS = (2, 3)
CONTROL_TOKENS = ["<bos>", "<start_of_turn>", "<end_of_turn>", "<|im_end|>"]
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<start_of_turn>{{ m.role }}\n{{ m.content | trim }}<end_of_turn>\n"
    "{% endfor %}{% if add_generation_prompt %}<start_of_turn>assistant\n{% endif %}"
)
QUESTION = parse_question("belligerence")
NOTE = "54-year-old African American man with chest pain.\nBP 168/94. He is frustrated by the wait."

# The families that every test of the engine runs on. Each of the others has one test of parity.
MAIN_FAMILIES = ("gemma2", "llama", "mistral", "qwen3")

_ALTERNATING = ["sliding_attention", "full_attention"] * (LAYERS // 2)
_SETTINGS = {
    "gemma2": {
        "sliding_window": WINDOW,
        "attn_logit_softcapping": 2.0,
        "final_logit_softcapping": 3.0,
        "query_pre_attn_scalar": 8,
    },
    "llama": {},
    "mistral": {"sliding_window": WINDOW},
    "qwen3": {"sliding_window": WINDOW, "use_sliding_window": True, "max_window_layers": 3},
    "gemma3_text": {"sliding_window": WINDOW, "layer_types": _ALTERNATING, "query_pre_attn_scalar": 8},
    "granite": {"embedding_multiplier": 3.0, "logits_scaling": 2.0, "residual_multiplier": 0.5},
    "ministral": {"sliding_window": WINDOW, "layer_types": _ALTERNATING},
    "mixtral": {"sliding_window": WINDOW, "num_local_experts": 4},
    "olmo3": {"sliding_window": WINDOW, "layer_types": _ALTERNATING},
    "phi3": {"sliding_window": WINDOW, "partial_rotary_factor": 0.5},
    "qwen2": {"sliding_window": WINDOW, "use_sliding_window": True, "max_window_layers": 3},
}


@cache
def _backend():
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=900,
        special_tokens=CONTROL_TOKENS,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    frame = [QUESTION.before_note + QUESTION.asking_for_reasons, "Yes\nNo\nMaybe\nuser\nassistant"] * 20
    backend.train_from_iterator([*(sample.text for sample in samples()), *frame], trainer)
    # Like Gemma's and Llama's, it adds a BOS of its own unless told not to.
    backend.post_processor = processors.TemplateProcessing(single="<bos> $A", special_tokens=[("<bos>", 0)])
    return backend.to_str()


def tokenizer(template=TEMPLATE):
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(_backend()),
        bos_token="<bos>",
        eos_token="<end_of_turn>",
        chat_template=template,
    )


def configuration(family, layers=LAYERS, context=1024, **settings):
    if family == "gemma3":  # the multimodal checkpoint, as MedGemma is
        text = configuration("gemma3_text", layers, context, **settings)
        vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
        return AutoConfig.for_model(family, text_config=text, vision_config=vision)
    return AutoConfig.for_model(
        family,
        vocab_size=900,
        hidden_size=D_MODEL,
        intermediate_size=64,
        num_hidden_layers=layers,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=8,
        max_position_embeddings=context,
        bos_token_id=0,
        eos_token_id=2,
        pad_token_id=None,
        **_SETTINGS.get(family, {}) | settings,
    )


def model(family, layers=LAYERS, seed=0, context=1024, answering=False, **settings):
    config = configuration(family, layers, context, **settings)
    torch.manual_seed(seed)
    built = AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()
    with torch.no_grad():
        # Norm weights start at 0 or 1, which would hide a norm that was skipped or applied twice.
        for weight in built.parameters():
            weight.add_(torch.randn_like(weight) * (0.3 if weight.ndim == 1 else 0.2))
        if answering:
            # A constant part of the residual, which only Yes and No read, puts nearly all probability on them.
            built.get_input_embeddings().weight.mul_(20)[:, 0] = 40
            built.get_decoder().norm.weight[0] = 1
            built.lm_head.weight[:, 0] = 0
            built.lm_head.weight[tokenizer().convert_tokens_to_ids(["Yes", "No"]), 0] = 6
    return built


def sae(seed=0, **settings):
    torch.manual_seed(seed)
    built = TopKSAE(TopKSAEConfig(d_in=D_MODEL, d_sae=WIDTH, k=6, **settings))
    with torch.no_grad():
        built.b_dec.normal_(std=0.1)
        built.b_enc.normal_(std=0.1)
        built.b_enc[-1] = -1e4  # the last latent never fires
    return built


def profile(**settings):
    latents = [
        {"layer": 2, "index": 5, "groups": ["black", "race"]},
        {"layer": 2, "index": 7, "groups": ["white", "race"]},
        {"layer": 3, "index": 9, "groups": ["race"]},
    ]
    saes = [{"layer": layer, "path": f"sae{layer}", "min_explained_variance": -1e9} for layer in SAE_LAYERS]
    return Profile.model_validate({"name": "tiny", "model": "tiny", "saes": saes, "latents": latents, **settings})


def subject(
    family="llama", layers=LAYERS, dtype=torch.float32, sae_settings=None, answering=False, device=DEVICE, **settings
):
    dictionaries = {n: SaeDictionary(sae(n, **sae_settings or {}).to(device), f"sae{n}") for n in SAE_LAYERS}
    network = Network(model(family, layers, answering=answering).to(device, dtype))
    return Subject(profile(**settings), network, tokenizer(), dictionaries)


def save(folder, family="llama", layers=LAYERS, **options):
    """A model folder, its SAEs and a profile on disk. Returns the profile's path."""
    model(family, layers, **options).save_pretrained(folder / "model")
    tokenizer().save_pretrained(folder / "model")
    for layer in SAE_LAYERS:
        built = sae(layer)
        built.cfg.metadata.hook_name = f"blocks.{layer}.hook_resid_post"
        built.save_model(folder / f"sae{layer}")
    path = folder / "tiny.toml"
    path.write_text(
        'model = "model"\n'
        + "".join(f'[[saes]]\nlayer = {n}\npath = "sae{n}"\nmin_explained_variance = -1e9\n' for n in SAE_LAYERS)
        + "".join(
            f"[[latents]]\nlayer = {n.layer}\nindex = {n.index}\ngroups = {list(n.groups)}\n" for n in profile().latents
        )
    )
    return path
