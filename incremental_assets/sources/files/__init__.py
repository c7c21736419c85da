"""The files of a landing folder: `landing` lists them, `reading` parses them, and `load` appends them to Bronze."""
