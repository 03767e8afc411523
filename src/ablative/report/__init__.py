"""One outline of the results, rendered as HTML, Markdown, plots and terminal text."""
