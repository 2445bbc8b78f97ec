"""A checkpoint of random weights that loads at once."""

import json

from bench.peers import shapes

SIZES = dict(zip(shapes.SIZES, (64, 128, 2, 2, 1), strict=True)) | {"vocab_size": 300, "head_dim": 32}
TEMPLATE = "{% for message in messages %}{{ message.role }}: {{ message.content }}\n{% endfor %}assistant: "


def tiny_checkpoint(folder, family=shapes.LLAMA):
    shapes.write(family | SIZES, folder)
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": TEMPLATE}))
    return folder
