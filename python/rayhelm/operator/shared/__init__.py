"""What more than one controller needs. It imports none of them."""
