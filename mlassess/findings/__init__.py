"""What is wrong with a table, its split or its model. One file for each kind of finding."""
