"""Keeps logs and folders in a cluster's `storage`. For a URL it needs the image's smart_open."""
