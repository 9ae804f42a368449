"""Charts, widgets and the HTML report."""
