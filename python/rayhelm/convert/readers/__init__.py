"""One module for each dialect. Each moves what it understands from the input to a draft."""
