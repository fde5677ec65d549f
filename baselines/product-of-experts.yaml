summary: A baseline of LTGR. Training in a product with a model of the last field alone.
trainer: product-of-experts
