"""MyBatis mappers, and the texts that their statements can become."""
