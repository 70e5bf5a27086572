"""The head Service, which leads to a waker while the cluster sleeps or gets a new head."""
