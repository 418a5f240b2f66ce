"""The Streamlit dashboard. It draws what `loupe_core.reports` describes."""
