"""The page that `rayhelm ui` serves, over the SDK."""
