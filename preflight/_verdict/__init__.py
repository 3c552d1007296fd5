"""The way from facts to a verdict. Read it in this order:

facts                        what is asked, and what was read
reconcile                    turns that into one Baseline, with `drift` where the cluster contradicts the receipt
receipt._policy.baseline     the cases of a Baseline
receipt._policy.violations   what is wrong with the move
move                         holds both for the rules, which put the violations into words
decide                       runs the rules, then `waivers`

`supposed` asks the same about a cluster that is only supposed.
"""
