"""The explorer as a widget and as a page. Both take a Report as plain data."""
