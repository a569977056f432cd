"""The words every layer shares: layouts, findings, errors and limits."""
