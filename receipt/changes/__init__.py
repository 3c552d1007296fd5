"""Every change to a receipt, as a pure function from receipt to receipt.

history      who changed it, when and why
attempts     what the gate writes: the attempt that it allows, or its refusal
recording    what the writer writes: a release that is wholly in place, or what keeps it from that
completion   whether a release is wholly in place
migrations   what a move between releases does to the account of the migrations
recalls      the block list that older releases cannot know
reports      what a task reports
overrides    what an operator's word or the marker corrects
"""
