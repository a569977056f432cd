"""What is done for each statement: a plan and literals to shards. It is compiled."""
