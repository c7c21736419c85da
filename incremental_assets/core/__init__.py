"""The basics that every other folder uses: errors, types, names, options and results."""
