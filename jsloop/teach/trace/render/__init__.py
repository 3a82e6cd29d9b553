"""Showing a recording: as a timeline, as a page, or for Perfetto."""
