"""Handle one client request. Start at `app.py`."""
