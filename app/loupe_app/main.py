"""The script that Streamlit runs for every visit."""

# Ingest's worker processes import this script too, and must not draw anything.
if __name__ == "__main__":
    from loupe_app.shell import draw

    draw()
