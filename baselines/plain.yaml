summary: The whole pool as it is, for the same steps as the methods that train on all of it.
trainer: plain
