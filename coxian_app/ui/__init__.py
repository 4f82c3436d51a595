"""The dashboard's frame and the pieces that pages are built from."""
