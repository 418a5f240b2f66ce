"""The script that Streamlit runs for every visit."""

# Ingest's worker processes import whichever script ran last, and must not draw anything.
if __name__ == "__main__":
    from loupe_app.shell import draw

    draw()
