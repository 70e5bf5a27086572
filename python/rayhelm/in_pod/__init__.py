"""Programs that run in users' images, on Python 3.8 or newer with its standard library alone."""
