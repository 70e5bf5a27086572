"""What each page shows and each action does, a file for each."""
