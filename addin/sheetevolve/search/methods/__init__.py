"""The methods of the search, each in a file or folder of its own."""
