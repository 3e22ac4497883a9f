"""Writes a one-layer llama model whose weights are a script.

Usage: write_model.py OUT.gguf TEMPLATE.jinja cl100k_base.js

Attention and feed-forward are zero, so the next token depends on the last one alone. A cue, which is
the last word of a user's message and the start of the reply, is a single token. So is each piece of
an answer. The embedding maps a token to a state, and the output layer maps that state to the next token.
"""
import array
import base64
import json
import struct
import sys

WIDTH = 64  # of the embedding, and so the most states that there can be
END = "<|im_end|>"
REPLY_STARTS = END + "\n<|im_start|>assistant\n"
UNKNOWN, CONTROL, USER_DEFINED, BYTE, NORMAL = 2, 3, 4, 6, 1  # GGUF's types of token


def call(name, **arguments):
    return "<tool_call>\n" + json.dumps({"name": name, "arguments": arguments}) + "\n</tool_call>"


# Each token is followed by the next in its chain. None stands for any token that is in no chain.
CHAINS = [
    [None, "Hello from", " a real server.", END],
    ["SPAWN" + REPLY_STARTS, call("sessions_spawn", task="say hi"), "\n" + call("sessions_yield"), END],
    ["READ" + REPLY_STARTS, call("read", path="big.txt"), END],
    ["THINK" + REPLY_STARTS, "<think>", "\nlet me see\n", "</think>", "Thought done.", END],
]


def vocabulary(ranks_path):
    """Returns a (text, score, type) for each token."""
    tokens = [("<unk>", 0, UNKNOWN), ("<s>", 0, CONTROL), (END, 0, CONTROL)]
    tokens += [(f"<0x{byte:02X}>", 0, BYTE) for byte in range(256)]
    scripted = dict.fromkeys(["<|im_start|>"] + [text for chain in CHAINS for text in chain])
    tokens += [(text, 0, USER_DEFINED) for text in scripted if text not in (None, END)]

    with open(ranks_path) as file:
        source = file.read()
    ranks = json.loads(source[source.index("{"):source.rindex("}") + 1])["bpe_ranks"]
    taken = {text for text, _, _ in tokens}
    for rank, encoded in enumerate(ranks.split()[2:60000]):
        piece = base64.b64decode(encoded)
        if not piece.isascii() or b"\0" in piece:
            continue
        text = piece.decode().replace(" ", "\u2581")
        if text not in taken:
            tokens.append((text, -rank, NORMAL))
    return tokens


def zeros(count):
    return array.array("f", bytes(4 * count))


def tensors(tokens):
    """Returns a (name, dimensions, values) for each tensor."""
    ids = {text: i for i, (text, _, _) in enumerate(tokens)}
    embedding = zeros(len(tokens) * WIDTH)
    output = zeros(len(tokens) * WIDTH)
    states = {None: 0}
    for chain in CHAINS:
        for token, following in zip(chain, chain[1:]):
            state = states.setdefault(token, len(states))
            output[ids[following] * WIDTH + state] = 10
    for text, i in ids.items():
        embedding[i * WIDTH + states.get(text, 0)] = 1

    listed = [("token_embd", (WIDTH, len(tokens)), embedding), ("output", (WIDTH, len(tokens)), output)]
    for name in "output_norm", "blk.0.attn_norm", "blk.0.ffn_norm":
        listed.append((name, (WIDTH,), array.array("f", [1] * WIDTH)))
    for name in "attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down":
        listed.append(("blk.0." + name, (WIDTH, WIDTH), zeros(WIDTH * WIDTH)))
    return listed


def metadata(tokens, template):
    return {
        "general.architecture": "llama",
        "general.name": "scripted",
        "general.file_type": 0,
        "llama.context_length": 131072,
        "llama.embedding_length": WIDTH,
        "llama.block_count": 1,
        "llama.feed_forward_length": WIDTH,
        "llama.attention.head_count": 1,
        "llama.attention.head_count_kv": 1,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "llama.rope.dimension_count": WIDTH,
        "llama.vocab_size": len(tokens),
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": [text for text, _, _ in tokens],
        "tokenizer.ggml.scores": [float(score) for _, score, _ in tokens],
        "tokenizer.ggml.token_type": [kind for _, _, kind in tokens],
        "tokenizer.ggml.bos_token_id": 1,
        "tokenizer.ggml.eos_token_id": 2,
        "tokenizer.ggml.add_bos_token": False,
        "tokenizer.ggml.add_space_prefix": False,
        "tokenizer.chat_template": template,
    }


def pack(value):
    if isinstance(value, str):
        return struct.pack("<Q", len(value.encode())) + value.encode()
    return struct.pack({int: "<I", float: "<f", bool: "<?"}[type(value)], value)


def pack_with_type(value):
    """GGUF numbers its types. A whole number is unsigned by itself, and signed in a list."""
    if isinstance(value, list):
        item_type = {int: 5, float: 6, str: 8}[type(value[0])]
        return struct.pack("<IIQ", 9, item_type, len(value)) + b"".join(map(pack, value))
    return struct.pack("<I", {int: 4, float: 6, bool: 7, str: 8}[type(value)]) + pack(value)


def write_gguf(path, facts, weights):
    header = b"GGUF" + struct.pack("<IQQ", 3, len(weights), len(facts))
    for key, value in facts.items():
        header += pack(key) + pack_with_type(value)
    offset = 0
    for name, dimensions, values in weights:
        header += pack(name + ".weight")
        header += struct.pack(f"<I{len(dimensions)}QIQ", len(dimensions), *dimensions, 0, offset)
        offset += 4 * len(values)
    with open(path, "wb") as file:
        file.write(header + bytes(-len(header) % 32))
        for _, _, values in weights:
            file.write(values.tobytes())


def main(out_path, template_path, ranks_path):
    tokens = vocabulary(ranks_path)
    with open(template_path) as file:
        write_gguf(out_path, metadata(tokens, file.read()), tensors(tokens))


if __name__ == "__main__":
    main(*sys.argv[1:])
