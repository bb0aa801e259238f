"""The waits that a user notices: a page, a call with a time limit, predicting and starting."""
