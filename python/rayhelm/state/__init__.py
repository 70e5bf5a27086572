"""What runs, as Kubernetes' objects tell it, and what a spec asks of that. No I/O.

The operator acts on these verdicts, and `rayhelm diff` foretells them.
"""
