"""Reading a table, typing its columns, and splitting its rows."""
