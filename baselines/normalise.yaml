summary: The base model, with look-alike letters and invisible characters undone in its tokenizer.
trainer: none
defences: [normalise]
