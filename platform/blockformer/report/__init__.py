"""Results as files: tables, tracks, figures and self-contained pages."""
