"""The course's own files: the download of submissions, the roster and the overrides."""
