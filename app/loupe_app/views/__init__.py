"""One module for each page. A page reads its filter, asks `loupe_core` for the answer, and draws it."""
