"""The lock.

admitted     which releases it admits (pure)
policy       those as a ValidatingAdmissionPolicy (pure)
enforcement  applies the policy, and waits for it
hook         the lock as a hook's flags describe it
"""
