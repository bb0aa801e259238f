"""The waits that a user notices: predicting, starting, compiling and extracting."""
