"""Tables and text as HTML, Markdown and CSV. The terminal's renderer is in `cli/`, and the pages' in `loupe_app`."""
