"""The page on the local cluster: for its developers, its tests and its benchmark."""
