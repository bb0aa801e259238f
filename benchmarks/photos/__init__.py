"""A page of concepts for photographs, beside CRAFT."""
