"""Rules in other systems' terms: SQL, plain Python, a table, and dimlpfidex's JSON."""
