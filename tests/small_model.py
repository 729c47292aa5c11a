"""A model folder with random weights, small enough to make in a test."""

import json

import numpy as np
from safetensors.numpy import save_file

WIDTH = 16
WORDS = ["[UNK]", "[CLS]", "[SEP]", "query", "passage", "rye", "starter", "ferry", "leaves", "nine", "cat", "sleeps"]
STEPS = {"Transformer": "", "Pooling": "1_Pooling"}


def modules(steps):
    return [{"type": f"sentence_transformers.models.{step}", "path": path} for step, path in steps.items()]


def write_model(folder, pooling, files=None):
    """`files` has further JSON files, by name."""
    config = {"model_type": "bert", "hidden_act": "gelu", "layer_norm_eps": 1e-12, "hidden_size": WIDTH}
    config |= {"num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 258}
    model = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    model |= {"max_input_chars_per_word": 100, "vocab": {word: id for id, word in enumerate(WORDS)}}
    tokenizer = {"version": "1.0", "added_tokens": [], "model": model, "pre_tokenizer": {"type": "BertPreTokenizer"}}
    tokenizer |= {"post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]}}
    written = {"config.json": config, "tokenizer.json": tokenizer, "modules.json": modules(STEPS)}
    for name, content in (written | {"1_Pooling/config.json": pooling} | (files or {})).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    layer = "encoder.layer.0"
    rows = {"word": len(WORDS), "position": 258, "token_type": 2}
    shapes = {f"embeddings.{table}_embeddings.weight": (count, WIDTH) for table, count in rows.items()}
    dense = ["attention.output.dense", "intermediate.dense", "output.dense"]
    for part in [*dense, *(f"attention.self.{each}" for each in ("query", "key", "value"))]:
        shapes |= {f"{layer}.{part}.weight": (WIDTH, WIDTH), f"{layer}.{part}.bias": (WIDTH,)}
    for part in ("embeddings", f"{layer}.attention.output", f"{layer}.output"):
        shapes |= {f"{part}.LayerNorm.weight": (WIDTH,), f"{part}.LayerNorm.bias": (WIDTH,)}
    dice = np.random.default_rng(0)
    weights = {
        name: dice.normal("Norm.weight" in name, 0.2, shape).astype(np.float32) for name, shape in shapes.items()
    }
    save_file(weights, folder / "model.safetensors")
    return str(folder)
