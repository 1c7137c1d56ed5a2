"""The blocking debugger: find the matches that a blocker lost, and say why.

It follows MatchCatcher (Li 2019, Chapter 3): `configs` chooses sets of fields, `joins` finds each
one's most similar dropped pairs, `ranking` merges those lists and `verifier` learns from answers.
`suspects` adds the default blocker and the prior, and `causes` and `proposals` say what to change.
"""
