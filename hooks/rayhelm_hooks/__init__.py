"""The programs that the chart's hook Jobs run."""
