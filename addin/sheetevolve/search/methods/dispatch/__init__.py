"""Job shops, with or without a choice of machines."""
