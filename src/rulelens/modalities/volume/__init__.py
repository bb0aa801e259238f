"""Volumes, clips and images with many bands."""
