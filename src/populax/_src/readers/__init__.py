"""Reading the files that users bring: tables, edge lists and road networks."""
