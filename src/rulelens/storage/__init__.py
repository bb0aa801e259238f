"""What the saved files hold, field by field, apart from the classes in memory."""
