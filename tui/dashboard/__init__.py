"""The live dashboard, a Textual app. Start at `app.py`."""
