summary: A baseline of LTGR. Rows that the last field alone gives away come first in each epoch.
trainer: order-changes
