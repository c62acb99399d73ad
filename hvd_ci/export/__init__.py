"""Wheels, images and SIF files to take away, made from verified cells."""
