"""Label many files: one file, the folder of results, and the engines that run the files."""
