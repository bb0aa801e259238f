"""Texts as plain strings, for any model that reads them. Rules test their words."""
