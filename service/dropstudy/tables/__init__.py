"""Reads users' tables and works out what their columns are. docs/tables.md gives the rules."""
