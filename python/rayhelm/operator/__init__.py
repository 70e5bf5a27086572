"""The operator: `decision` is pure, and the modules beside it observe and act."""
