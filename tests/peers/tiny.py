"""A checkpoint of random weights that loads at once."""

import json

from bench.peers import shapes

LLAMA = {"model_type": "llama", "tie_word_embeddings": True}
SIZES = dict(zip(shapes.SIZES, (64, 128, 2, 2, 1), strict=True)) | {"vocab_size": 300, "head_dim": 32}
TEMPLATE = "{% for message in messages %}{{ message.role }}: {{ message.content }}\n{% endfor %}assistant: "


def tiny_checkpoint(folder, family=LLAMA):
    shapes.write(family | SIZES, folder)
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": TEMPLATE}))
    return folder
