"""From a parsed shape to a plan, and from a plan and literals to a route."""
