"""One module for each page. A page reads its filter, asks `loupe_core`, and draws."""
