"""The widgets that the dashboard's tabs share."""
