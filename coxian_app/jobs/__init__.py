"""Background work that survives a restart.

The `jobs` table is the queue. A job is therefore queued in the same transaction as the request
for it, and finished in the same transaction as its result: no second system can disagree.
"""
