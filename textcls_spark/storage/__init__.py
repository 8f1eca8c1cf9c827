"""File access on local and Hadoop file systems."""
