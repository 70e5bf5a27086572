"""Which workers the demand needs."""
