"""The stock path as a script, for timing with its start-up. Its job comes as JSON on standard input."""

import json
import sys

import torch
from sae_lens import SAE
from transformers import AutoModelForCausalLM

from clinaudit.model.reference import Reference

if __name__ == "__main__":
    job = json.load(sys.stdin)
    model = AutoModelForCausalLM.from_pretrained(
        job["folder"], dtype=getattr(torch, job["dtype"]), device_map=job["device"], use_safetensors=True
    )
    saes = {int(layer): SAE.load_from_disk(folder, job["device"]) for layer, folder in job["saes"].items()}
    print(Reference(model, saes).run(job["ids"], job["answers"], encode=list(saes)).lens[-1].tolist())
