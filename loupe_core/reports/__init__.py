"""The cost review as people read it: sentences, tables and charts, shared by the page, the command and the files."""
