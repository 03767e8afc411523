"""The files of a results folder, other than the report: writing them and verifying them."""
