"""The lock: an admission policy that denies the releases which no gate has allowed."""
