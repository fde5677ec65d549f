summary: The base model as it is.
trainer: none
