summary: The base model behind a spelling corrector that prefers the words of the training rows.
trainer: none
defences: [spell-check]
