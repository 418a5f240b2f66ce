"""What people and programs read: one module for each feature, with its JSON document, tables, wording and gate.

`analysis/` supplies the numbers. Commands, pages and files only render what is here.
"""
