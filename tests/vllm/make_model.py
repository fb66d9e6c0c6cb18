"""make_model.py FOLDER: a four-layer Llama with random weights, whose words are w0, w1, ..."""

import sys

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

folder = sys.argv[1]
words = ["<unk>", "<s>", "</s>"] + [f"\u2581w{number}" for number in range(7997)]
vocabulary = {word: token for token, word in enumerate(words)}
tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
PreTrainedTokenizerFast(
    tokenizer_object=tokenizer,
    unk_token="<unk>",
    bos_token="<s>",
    eos_token="</s>",
    chat_template="{% for message in messages %}{{ message.content }}{% endfor %}",
).save_pretrained(folder)

torch.manual_seed(0)
config = LlamaConfig(
    vocab_size=len(words),
    hidden_size=256,
    intermediate_size=768,
    num_hidden_layers=4,
    num_attention_heads=4,
    num_key_value_heads=2,
    max_position_embeddings=2048,
    initializer_range=0.1,
)
LlamaForCausalLM(config).save_pretrained(folder)
