"""The Streamlit dashboard. It presents what `loupe_core.analysis` works out."""
