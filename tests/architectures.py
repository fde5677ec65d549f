"""A tiny sequence classifier of any type that transformers has, with a tokenizer that fits it."""

import tiny
import torch
import transformers as hf

SMALL = {
    **dict.fromkeys(("hidden_size", "d_model", "dim", "n_embd", "embedding_size", "word_embed_proj_dim"), 32),
    **dict.fromkeys(("pooler_hidden_size", "emb_dim"), 32),
    **dict.fromkeys(("intermediate_size", "d_ff", "d_inner", "hidden_dim", "ffn_dim"), 64),
    **dict.fromkeys(("encoder_ffn_dim", "decoder_ffn_dim"), 64),
    **dict.fromkeys(("num_hidden_layers", "n_layer", "n_layers", "num_layers", "num_decoder_layers"), 2),
    **dict.fromkeys(("encoder_layers", "decoder_layers"), 2),
    **dict.fromkeys(("num_attention_heads", "n_head", "n_heads", "num_heads", "num_key_value_heads"), 2),
    **dict.fromkeys(("encoder_attention_heads", "decoder_attention_heads"), 2),
    **dict.fromkeys(("head_dim", "d_kv", "d_head"), 16),
    **dict.fromkeys(("initializer_range", "init_std"), 0.2),
    "attention_window": 8,
    "block_sizes": [1, 1],
    "block_repeats": [1, 1],
    "rotary_dim": 8,
}
VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "depth": 1, "out_hidden_size": 32}
VISION |= {"num_attention_heads": 2, "num_heads": 2}
WITH_END_MARK = ("bart", "mbart", "t5", "mt5", "umt5", "roberta", "xlm-roberta", "longformer", "plbart", "mvp")


def _shrunk(settings, sizes):
    small = {key: sizes[key] for key in settings if key in sizes}
    if settings.get("layer_types"):
        small["layer_types"] = [settings["layer_types"][0], "full_attention"]
    return small


def build(model_type, labels=tiny.LABELS):
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    tokenizer = tiny.byte_pairs(hf.RobertaTokenizer, special) if model_type in WITH_END_MARK else tiny.wordpiece()
    if model_type == "canine":
        tokenizer = hf.CanineTokenizer(model_max_length=64)
    elif model_type not in ("bert", "albert", "electra", "xlnet", "convbert", "funnel", "deberta", "deberta-v2"):
        tokenizer.model_input_names = tokenizer.init_kwargs["model_input_names"] = ["input_ids", "attention_mask"]
    ids = {"pad_token_id": tokenizer.pad_token_id, "vocab_size": len(tokenizer), "decoder_start_token_id": 2}
    ids |= {"bos_token_id": 0, "eos_token_id": 2, "cls_token_id": 2, "sep_token_id": 3}
    defaults = hf.AutoConfig.for_model(model_type).to_dict()
    settings = _shrunk(defaults, SMALL | ids)
    if "text_config" in defaults:
        settings = {
            "text_config": _shrunk(defaults["text_config"], SMALL | ids),
            "vision_config": _shrunk(defaults["vision_config"], VISION),
        }
    settings |= {"decoder_start_token_id": 0} if "t5" in model_type else {}
    settings |= {"attention_type": "original_full"} if model_type == "big_bird" else {}
    config = hf.AutoConfig.for_model(model_type, id2label=dict(enumerate(labels)), **settings)
    torch.manual_seed(0)
    return hf.AutoModelForSequenceClassification.from_config(config).eval(), tokenizer
