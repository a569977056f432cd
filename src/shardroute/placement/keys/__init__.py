"""Key columns: which keys a SQL value can match, and where those keys are placed."""
