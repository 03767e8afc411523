"""The config: its keys (`schema`, `model`) and how a file becomes one (`load`)."""
