"""Files as people save them, and the files and pages that we write."""
