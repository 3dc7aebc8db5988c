"""Writes a tiny Llama with random weights. It talks nonsense, at the cost of a real model of its size.

model.py FILE [LAYERS]
"""

import importlib
import sys
from pathlib import Path

gguf, numpy = importlib.import_module("gguf"), importlib.import_module("numpy")

WIDTH, FEED_FORWARD, HEADS = 256, 768, 4
# Plain words only, so that every token can be streamed as it comes.
WORDS = [f"\u2581w{number}" for number in range(253)]


def main(path: Path, layers: int = 4) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(2048)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(layers)
    writer.add_feed_forward_length(FEED_FORWARD)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(HEADS)
    writer.add_layer_norm_rms_eps(1e-5)

    kinds = gguf.TokenType
    tokens = ["<unk>", "<s>", "</s>", *WORDS, *(f"<0x{byte:02X}>" for byte in range(256))]
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_scores([0.0] * len(tokens))
    writer.add_token_types([kinds.UNKNOWN, *[kinds.CONTROL] * 2, *[kinds.NORMAL] * len(WORDS), *[kinds.BYTE] * 256])

    random = numpy.random.default_rng(0)
    shapes: dict[str, tuple[int, ...]] = {"token_embd": (len(tokens), WIDTH), "output_norm": (WIDTH,)}
    for layer in range(layers):
        shapes |= {f"blk.{layer}.{name}": (WIDTH,) for name in ["attn_norm", "ffn_norm"]}
        shapes |= {f"blk.{layer}.attn_{name}": (WIDTH, WIDTH) for name in ["q", "k", "v", "output"]}
        shapes |= {f"blk.{layer}.ffn_{name}": (FEED_FORWARD, WIDTH) for name in ["gate", "up"]}
        shapes[f"blk.{layer}.ffn_down"] = (WIDTH, FEED_FORWARD)
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", random.normal(0, 0.05, shape).astype("float32"))
    output = numpy.zeros((len(tokens), WIDTH), "float32")
    output[3 : 3 + len(WORDS)] = random.normal(0, 0.05, (len(WORDS), WIDTH))
    writer.add_tensor("output.weight", output)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
