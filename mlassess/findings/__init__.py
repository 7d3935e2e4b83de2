"""What is wrong with a table, its split or its model."""
