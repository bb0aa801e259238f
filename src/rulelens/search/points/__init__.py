"""The points method: short lines with whole points, which add up to a total for each class."""
