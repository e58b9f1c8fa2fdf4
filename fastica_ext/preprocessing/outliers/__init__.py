"""Outliers: samples that bend a fit."""
