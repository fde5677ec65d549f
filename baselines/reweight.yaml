summary: A baseline of LTGR. Rows that the last field alone gives away count for less.
trainer: reweight
